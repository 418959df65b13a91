// A field for a number with a unit, and buttons that take it from the ruler or from the mask.
import { element, holding } from "../dom.js";
import { button } from "./parts.js";

/** @import { MaskNumber } from "../types.js" */

/**
 * Reads a number with a decimal point or comma. NaN if the text is anything else, or if its comma
 * could as well set off thousands.
 * @param {string} text
 * @param {string} unit which may follow it
 */
function numberIn(text, unit) {
  const bare = (
    unit && text.trim().endsWith(unit) ? text.trim().slice(0, -unit.length) : text
  ).trim();
  const isPlain =
    /^[-+]?(\d+[.,]?\d*|[.,]\d+)$/.test(bare) && !/^[-+]?[1-9]\d{0,2},\d{3}$/.test(bare);
  return isPlain ? Number(bare.replace(",", ".")) : NaN;
}

export class NumberField {
  /**
   * @param {{ label: string, unit: string, millimetres: number | null }} question
   * @param {(value: number | undefined) => void} give undefined when the field was emptied
   * @param {(take: (millimetres: number) => void) => void} measure lets the person use the ruler
   */
  constructor({ label, unit, millimetres }, give, measure) {
    const named = unit ? `${label} in ${unit}` : label;
    const attributes = { type: "text", inputmode: "decimal", size: 7, "aria-label": named };
    this.input = element("input", "", "", attributes);
    this.unit = unit;
    this.give = give;
    this.input.oninput = () => this.input.setCustomValidity("");
    const take = (/** @type {number} */ length) =>
      give(Number((length / (millimetres ?? 1)).toPrecision(3)));
    this.ruler = button("Ruler", () => measure(take));
    this.ruler.hidden = !millimetres;
    this.fromMask = button("", () => {});
    this.fromMask.hidden = true;
    const parts = [this.input, element("span", "", unit), this.ruler, this.fromMask];
    this.node = holding(element("div", "number-field"), ...parts);
  }

  /** Gives what has been typed, or says why that is no number. Returns whether it was one. */
  submit() {
    const { input } = this;
    const value = input.value.trim() ? numberIn(input.value, this.unit) : undefined;
    if (Number.isNaN(value)) {
      input.setCustomValidity("Type one number, such as 12.5.");
      input.reportValidity();
      return false;
    }
    this.give(value);
    return true;
  }

  /** @param {unknown} value anything but a number empties the field */
  show(value) {
    this.input.value = typeof value === "number" ? String(value) : "";
    this.input.setCustomValidity("");
  }

  /** @param {MaskNumber} [measured] */
  offer(measured) {
    this.fromMask.hidden = !measured;
    if (!measured) return;
    this.fromMask.textContent = `Mask's ${measured.what}: ${measured.number} ${this.unit}`;
    this.fromMask.onclick = (event) => event.detail > 1 || this.give(measured.number);
  }
}
