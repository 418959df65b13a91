// The controls for each kind of question. They have the same face, so a screen treats them alike.
import { element, holding, setPressed } from "../dom.js";
import { NumberField } from "../shared/number-field.js";
import { button } from "../shared/parts.js";
import { CANT_TELL, Chooser } from "./chooser.js";

/** @import { Given, Question } from "./types.js" */

const NONE = "none of these";

/** @param {Given} value */
export function inWords(value) {
  if (Array.isArray(value)) return value.join(" + ") || "none";
  return value === null ? CANT_TELL : String(value);
}

/**
 * @param {Given | undefined} one
 * @param {Given | undefined} other
 */
export function isSame(one, other) {
  return JSON.stringify(one) === JSON.stringify(other);
}

/** Ticks for a question of several values. */
class Ticks extends Chooser {
  /** @type {string[]} */
  #ticked = [];

  /**
   * @param {Question} question
   * @param {(value: Given) => void} choose
   * @param {boolean} waits for Enter, instead of answering with each tick
   */
  constructor(question, choose, waits) {
    super(question, (value) => (value === null ? choose(null) : this.#toggle(value)));
    this.values = question.values;
    this.choose = choose;
    this.waits = waits;
    this.node.classList.add("ticks");
    this.none = button(NONE, (event) => event.detail > 1 || choose([]), "toggle");
    this.none.prepend(element("kbd", "", "-"));
    this.node.querySelector(".cant-tell")?.before(this.none);
    if (!waits) return;
    const done = button("Done ", (event) => event.detail > 1 || this.submit(), "primary done");
    const hint = element("span", "small", "Tick all that are present.");
    this.node.append(
      holding(element("p", "bar"), holding(done, element("kbd", "", "Enter")), hint),
    );
  }

  /** @param {string} value */
  #toggle(value) {
    const ticked = this.values.filter((each) => this.#ticked.includes(each) !== (each === value));
    if (this.waits) this.highlight(ticked);
    else this.choose(ticked);
  }

  /** @param {Given | undefined} chosen */
  highlight(chosen) {
    super.highlight(chosen);
    this.#ticked = Array.isArray(chosen) ? chosen : [];
    setPressed(this.none, isSame(chosen, []));
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.key !== "-") return super.press(event);
    this.choose([]);
    return true;
  }

  /** "None of these" has a key of its own, so that a stray Enter can't say so. */
  submit() {
    if (this.#ticked.length) this.choose(this.#ticked);
    return this.#ticked.length > 0;
  }
}

/** A number, typed or measured. */
export class NumberChooser {
  isTypedFor = false;

  /**
   * @param {Question} question
   * @param {(value: Given) => void} choose
   * @param {ConstructorParameters<typeof NumberField>[2]} measure
   */
  constructor(question, choose, measure) {
    this.choose = choose;
    const give = (/** @type {number | undefined} */ value) => {
      if (value === undefined) return;
      this.field.input.blur();
      choose(value);
    };
    this.field = new NumberField(question, give, measure);
    const { input } = this.field;
    input.onkeydown = (event) => {
      if (event.key === "Enter") this.field.submit();
      else if (event.key === "Escape") input.blur();
    };
    this.cantTell = button(
      CANT_TELL,
      (event) => event.detail > 1 || choose(null),
      "toggle cant-tell",
    );
    this.cantTell.prepend(element("kbd", "", "/"));
    const hint = element("p", "small definition", "Type the number, then Enter.");
    const controls = holding(element("div", "values"), this.field.node, this.cantTell);
    this.node = holding(
      element("div", "", "", { role: "group", "aria-label": question.label }),
      controls,
      hint,
    );
  }

  /** @param {Given | undefined} chosen */
  highlight(chosen) {
    this.field.show(chosen);
    setPressed(this.cantTell, chosen === null);
  }

  /** @param {KeyboardEvent} event */
  press({ key }) {
    const { input, fromMask, ruler } = this.field;
    if (key === "/") this.choose(null);
    else if (key === "r" && !ruler.hidden) ruler.click();
    else if (key === "m" && !fromMask.hidden) fromMask.click();
    else if (/^[\d.,-]$/.test(key)) {
      input.focus();
      input.value = key;
    } else return false;
    return true;
  }

  submit() {
    return this.field.input.value.trim() !== "" && this.field.submit();
  }
}

/**
 * @param {Question} question
 * @param {(value: Given) => void} choose
 * @param {{ waits: boolean }} how
 */
export function chooserFor(question, choose, { waits }) {
  if (question.kind === "several") return new Ticks(question, choose, waits);
  return new Chooser(question, choose);
}
