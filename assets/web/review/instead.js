// "White instead of yellow": after a value is ticked on a line, one click answers no to the values
// that only the model put there. Several may be present at once, so nothing does that unasked.
import { setText } from "../shared/parts.js";
import { NO, YES } from "./checklist.js";

/** @import { Row } from "../concepts.js" */

export class InsteadOffer {
  /** @type {{ added: Row, line: Row[] } | null} set while the last answer was a tick on a line */
  #tick = null;

  /** @param {import("./review-panel.js").Panel} panel */
  constructor(panel) {
    this.panel = panel;
    panel.$("instead").onclick = () => {
      const added = this.#tick?.added;
      for (const rival of this.#rivals()) panel.list.choose(rival, NO);
      if (added) panel.list.goTo(added);
    };
  }

  /**
   * Makes the offer as soon as the server has confirmed the tick.
   * @param {Row} added
   * @param {Row[]} line
   */
  follow(added, line) {
    this.#tick = { added, line };
  }

  withdraw() {
    this.#tick = null;
    this.draw();
  }

  draw() {
    const button = this.panel.$("instead");
    const names = this.#rivals().map(({ tick }) => tick ?? "");
    button.toggleAttribute("hidden", !names.length);
    if (!names.length) return;
    const rivals = new Intl.ListFormat("en-GB").format(names);
    setText(button, `${this.#tick?.added.short} instead of ${rivals}`);
    button.title = `Answer no to ${rivals}. Leave this if they are present together.`;
  }

  /** The line's values that are shown as present on the model's word alone. */
  #rivals() {
    const { live, list } = this.panel;
    if (!live || !this.#tick || live.answered[this.#tick.added.index] !== YES) return [];
    return this.#tick.line.filter(
      (member) =>
        live.shown[member.index] === YES &&
        ["predicted", "propagated"].includes(live.origins[member.index]) &&
        list.intended(member) === -1,
    );
  }
}
