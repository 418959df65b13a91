// "Why this class?": what speaks for the leading class against another, and what would change it.
import { element, holding, isPressed, setPressed } from "../dom.js";
import { asServerError, call } from "../shared/server.js";

/** @import { Schema, Why } from "../types.js" */

export class WhyThisClass {
  #asked = "";

  /** @param {import("./review-panel.js").Panel} panel */
  constructor(panel) {
    const { $ } = panel;
    this.panel = panel;
    $("why-toggle").onclick = () => {
      setPressed($("why-toggle"), !isPressed($("why-toggle")));
      this.update();
    };
    $("why-against").onchange = () => {
      this.update();
      $("why-toggle").focus(); // gives the keys back to the shortcuts
    };
  }

  /**
   * The chosen class stays from case to case, so that one that must not be missed is always weighed.
   * @param {Schema} schema
   */
  setSchema({ classes }) {
    const named = classes.map((name) => new Option(`Compared with ${name}`, name));
    this.panel
      .$("why-against")
      .replaceChildren(new Option("Compared with the runner-up", ""), ...named);
  }

  async update() {
    const { $, live } = this.panel;
    const isWanted = isPressed($("why-toggle")) && live?.classes.length;
    const against = $.select("why-against").value || null;
    const depends = live && [live.project, live.case, live.model, live.answered, live.knownClass];
    const question = isWanted ? JSON.stringify([against, depends]) : "";
    if (question === this.#asked) return;
    this.#asked = question;
    $("reasons").hidden = !isWanted;
    const atCase = this.panel.atCase();
    if (!isWanted || !atCase) return;
    // The earlier reasons keep their place unseen, or the image would change size at each click.
    $("why").classList.add("stale");
    const why = await call("why", { ...atCase, against }).catch(asServerError);
    if (question !== this.#asked) return;
    $("why").classList.remove("stale");
    if (why instanceof Error) $("why").replaceChildren(element("p", "", why.message));
    else this.#draw(why);
  }

  /** @param {Why} why */
  #draw(why) {
    const largest = Math.max(...why.parts.map(({ weight }) => Math.abs(weight)), 1e-9);
    /**
     * @param {string} label
     * @param {number} weight
     * @param {string} words
     * @param {number} length of its bar, from 0 to 1
     */
    const line = (label, weight, words, length) => {
      const style = `--p: ${100 * length}%; --tone: var(${weight < 0 ? "--amber" : "--teal"})`;
      const figure = element("span", "figure", words);
      return holding(element("div", "bar", "", { style }), element("span", "grow", label), figure);
    };
    const total = line("All together", why.total, why.totalWords, 0);
    total.classList.add("total");
    this.panel
      .$("why")
      .replaceChildren(
        element("p", "", `${why.title}:`),
        ...why.parts.map(({ label, weight, words }) =>
          line(label, weight, words, Math.abs(weight) / largest),
        ),
        total,
        element("p", "", why.whatWouldChangeIt),
      );
  }
}
