// A bundled model's examples, and the welcome above them: one correction to try, and the ways on.
import { element, holding } from "../dom.js";
import { filesWanted } from "../shared/choosing.js";
import { pageWanted } from "../shared/connection.js";
import { button, setText } from "../shared/parts.js";
import { asServerError, call, page } from "../shared/server.js";

export class Examples {
  /** @type {import("../types.js").ExampleCard[]} */
  #examples = [];
  /** The project and the model that they were fetched for. */
  loadedFor = "";

  /** @param {import("./review-panel.js").Panel} panel */
  constructor(panel) {
    this.panel = panel;
    const { $ } = panel;
    $("own-image").onclick = () => filesWanted.emit();
    $("own-project").onclick = () => pageWanted.emit("new_project");
    $("own-study").onclick = () => pageWanted.emit("study");
  }

  /** @param {string} lineage of the project's model */
  async load(lineage) {
    const wanted = `${page.project} ${lineage}`;
    if (wanted === this.loadedFor) return;
    this.loadedFor = wanted;
    const examples = await call("examples", { project: page.project }).catch(asServerError);
    if (wanted !== this.loadedFor || examples instanceof Error) return;
    this.#examples = examples;
    const { $, navigator } = this.panel;
    const buttons = this.#examples.map(({ name, thumbnail }, i) => {
      const node = button("", () => navigator.openExample(i), "", { title: name });
      return holding(node, element("img", "", "", { src: thumbnail, alt: name }));
    });
    $("examples").replaceChildren(...buttons);
    this.draw();
  }

  draw() {
    const { $, live, list, navigator } = this.panel;
    const open = (navigator.example ?? -1) % this.#examples.length;
    for (const [i, node] of Array.from($("examples").children).entries()) {
      node.setAttribute("aria-current", String(i === open));
    }
    $("welcome").toggleAttribute("hidden", !live || navigator.example === null);
    const correction = this.#examples[open]?.correction;
    const row = correction && list.rows.find(({ name }) => name === correction.concept);
    $("try").toggleAttribute("hidden", !row || live?.hasAnswers);
    if (!row) return setText($("invitation"), "Click any value to confirm or correct it.");
    const { concept, predicted, value } = correction;
    const label = row.label.toLowerCase();
    const before = `Here it says that the ${label} is “${predicted}”, which is wrong.`;
    const after = "Values that follow your answer are marked ↳. Click any value to go on.";
    setText($("invitation"), live?.hasAnswers ? after : before);
    setText($("try"), `Correct it to “${value}”`);
    $("try").onclick = () => {
      this.panel.send("answer", { concept, value });
      list.goTo(row);
      $("concepts").querySelector(".active")?.scrollIntoView({ block: "center" });
    };
  }
}
