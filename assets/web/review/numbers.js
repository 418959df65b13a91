// The questions that ask for a number. One is typed, or taken from the ruler or from the mask.
import { element, holding, setPressed } from "../dom.js";
import { NumberField } from "../shared/number-field.js";
import { button, needsDrawing, setText } from "../shared/parts.js";
import { asServerError, call } from "../shared/server.js";

/** @import { Schema, View } from "../types.js" */

class NumberRow {
  /** @type {number | null | undefined} this person's; null is "can't tell" */
  #value;

  /**
   * @param {import("./review-panel.js").Panel} panel
   * @param {Schema["numbers"][number]} question
   */
  constructor(panel, question) {
    const { name, label, definition } = question;
    this.panel = panel;
    this.question = question;
    this.field = new NumberField(
      question,
      (value) => this.#give(value),
      (take) => panel.viewer.tools.measureFor(label, take),
    );
    this.field.input.onchange = () => this.field.submit();
    this.field.input.onkeydown = ({ key }) => key === "Enter" && this.field.input.blur();
    const cantTell = () => this.#give(this.#value === null ? undefined : null);
    const about = { title: "Can't tell", "aria-label": `${label}: can't tell` };
    this.unsure = button("?", cantTell, "unsure toggle", about);
    this.state = element("div", "state");
    const title = element("div", "label", label, { title: definition || label });
    const attributes = { role: "group", "aria-label": label, "data-number": name };
    this.node = element("div", "row", "", attributes);
    holding(this.node, holding(element("div"), title, this.state), this.field.node, this.unsure);
  }

  /** @param {number | null | undefined} value undefined takes the answer back */
  #give(value) {
    const { name: question } = this.question;
    if (value === undefined) this.panel.actions.act("release", { question });
    else this.panel.actions.act("answer", { question, value, saw_model: false });
  }

  /**
   * @param {View} view
   * @param {boolean} isNewCase
   */
  draw(view, isNewCase) {
    const { value, origin, remark } = view.numbers[this.question.name];
    this.#value = origin === "confirmed" ? value : undefined;
    if (isNewCase || !this.field.input.matches(":focus")) this.field.show(value);
    this.node.dataset.source = origin;
    this.field.ruler.hidden = !(this.question.millimetres && view.case.pixelSize);
    setText(this.state, remark);
    setPressed(this.unsure, this.#value === null);
  }
}

export class Numbers {
  /** @type {NumberRow[]} */
  rows = [];

  /** @param {import("./review-panel.js").Panel} panel */
  constructor(panel) {
    this.panel = panel;
  }

  /** @param {Schema} schema */
  setSchema({ numbers }) {
    this.rows = numbers.map((question) => new NumberRow(this.panel, question));
    this.panel.$("numbers").replaceChildren(...this.rows.map(({ node }) => node));
  }

  /**
   * @param {View} view
   * @param {boolean} isNewCase
   */
  update(view, isNewCase) {
    if (!this.rows.length) return;
    for (const row of this.rows) row.draw(view, isNewCase);
    const shown = [view.project, view.case, this.panel.schema.key];
    if (needsDrawing(this.panel.$("numbers"), shown)) this.#offerMask(view);
  }

  /** @param {View} view */
  async #offerMask(view) {
    for (const { field } of this.rows) field.offer();
    const atCase = this.panel.atCase();
    if (!atCase || !view.case.masks.length) return;
    const found = await call("mask-numbers", atCase).catch(asServerError);
    const isStillOpen =
      String([this.panel.live?.case.number, this.panel.live?.case.box]) ===
      String([view.case.number, view.case.box]);
    if (found instanceof Error || !isStillOpen) return;
    for (const { field, question } of this.rows) field.offer(found[question.name]);
  }
}
