// "Similar cases": the open one's near copies, the labelled cases most like it, and what people said of them.
import { element, holding, isPressed, setPressed } from "../dom.js";
import { button } from "../shared/parts.js";
import { ofCase, showPicture } from "../shared/pictures.js";
import { asServerError, call } from "../shared/server.js";

/** @import { SimilarCase } from "../types.js" */

export class SimilarCases {
  #asked = "";

  /** @param {import("./review-panel.js").Panel} panel */
  constructor(panel) {
    this.panel = panel;
    const toggle = panel.$("similar-toggle");
    toggle.onclick = () => {
      setPressed(toggle, !isPressed(toggle));
      this.update();
    };
  }

  async update() {
    const { $, live } = this.panel;
    const isOffered = Boolean(live?.saved && !live.study);
    const isWanted = isOffered && isPressed($("similar-toggle"));
    $("similar-toggle").toggleAttribute("hidden", !isOffered);
    const question = isWanted ? JSON.stringify([live?.project, live?.case]) : "";
    if (question === this.#asked) return;
    this.#asked = question;
    $("similar").hidden = !isWanted;
    const atCase = this.panel.atCase();
    if (!isWanted || !atCase) return;
    $("similar").replaceChildren(element("p", "small", "Looking…"));
    const found = await call("similar", atCase).catch(asServerError);
    if (question !== this.#asked) return;
    const none = found instanceof Error ? found.message : "Nobody has answered another case yet.";
    const cards = found instanceof Error ? [] : found.map((each) => this.#card(each));
    $("similar").replaceChildren(...(cards.length ? cards : [element("p", "small", none)]));
    if (found instanceof Error) return;
    for (const [place, stage] of $("similar").querySelectorAll("div").entries()) {
      showPicture(stage, ofCase("card", found[place].ref), "");
    }
  }

  /** @param {SimilarCase} similar */
  #card({ ref, name, said, isCopy }) {
    const card = button("", () => this.panel.navigator.openCase(ref.number));
    const lines = said.map((line) => element("span", "", line));
    if (isCopy) lines.unshift(element("mark", "", "Near copy of this image"));
    card.title = [name, ...lines.map((line) => line.textContent)].join("\n");
    return holding(card, element("div", "stage"), element("b", "clip", name), ...lines);
  }
}
