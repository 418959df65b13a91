// A question's values as buttons, with the keys that choose them.
import { element, holding, setPressed } from "../dom.js";
import { button } from "../shared/parts.js";
import { digitsOf } from "../shared/value-keys.js";

/** @import { Given, Question } from "./types.js" */

export const CANT_TELL = "can't tell";

/**
 * The digits that answer at once. Values that share one are typed instead.
 * @param {string[]} values
 */
function keysOf(values) {
  const digits = digitsOf(values);
  return digits.map((each) =>
    digits.indexOf(each) === digits.lastIndexOf(each) ? each : undefined,
  );
}

export class Chooser {
  /** @type {{ value: string | null, label: string, key?: string, node: HTMLButtonElement }[]} */
  #options;
  /** @type {HTMLInputElement | null} */
  #finder = null;
  #match = 0;

  /**
   * @param {Pick<Question, "label" | "values">} question
   * @param {(value: string | null) => void} choose
   */
  constructor({ label: asked, values }, choose) {
    const keys = keysOf(values);
    const offered = [
      ...values.map((value, i) => ({ value, label: value, key: keys[i] })),
      { value: null, label: CANT_TELL, key: digitsOf(values).includes("0") ? "." : "0" },
    ];
    this.#options = offered.map((option) => {
      const node = button(option.label, (event) => {
        if (event.detail > 1) return; // a double click's second half lands on the next question
        this.#stopFinding();
        choose(option.value);
      });
      node.className = option.value === null ? "toggle cant-tell" : "toggle";
      if (option.key) node.prepend(element("kbd", "", option.key));
      return { ...option, node };
    });
    const buttons = holding(element("div", "values"), ...this.#options.map(({ node }) => node));
    this.node = holding(element("div", "", "", { role: "group", "aria-label": asked }), buttons);
    const typed = values.filter((_, i) => !keys[i]);
    /** Whether letters go to the search, and so are no shortcuts. */
    this.isTypedFor = typed.some((value) => !/^\d/.test(value));
    if (typed.length) this.#addFinder();
  }

  /** @param {Given | undefined} chosen */
  highlight(chosen) {
    for (const { value, node } of this.#options) setPressed(node, [chosen].flat().includes(value));
  }

  /** Gives an answer that has been put together but not given yet. Returns whether there was one. */
  submit() {
    return false;
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {boolean} whether the key was meant for the values
   */
  press(event) {
    const option = this.#options.find(({ key }) => key === event.key);
    if (option) {
      option.node.click();
    } else if (this.#finder && (this.isTypedFor ? /^[\p{L}\p{N}/]$/u : /^\d$/).test(event.key)) {
      this.#finder.focus();
      this.#finder.value = event.key === "/" ? "" : event.key;
      this.#find();
    } else {
      return false;
    }
    return true;
  }

  #addFinder() {
    const placeholder = "Type an answer, then Enter";
    const attributes = { type: "text", placeholder, "aria-label": "Find an answer" };
    const finder = element("input", "finder", "", attributes);
    finder.oninput = () => this.#find();
    finder.onkeydown = (event) => {
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) this.#goToMatch(this.#match + step);
      else if (event.key === "Escape") this.#stopFinding();
      else if (event.key !== "Enter" || event.isComposing) return;
      else if (finder.value.trim()) this.#matches()[this.#match]?.node.click();
      event.preventDefault();
    };
    this.node.prepend(finder);
    this.#finder = finder;
  }

  #matches() {
    return this.#options.filter(({ node }) => !node.hidden);
  }

  /** Shows the values that hold what was typed, and points at the closest. */
  #find() {
    const typed = this.#finder?.value.trim().toLowerCase() ?? "";
    for (const { label, node } of this.#options) node.hidden = !label.toLowerCase().includes(typed);
    const labels = this.#matches().map(({ label }) => label.toLowerCase());
    const same = labels.indexOf(typed);
    this.#goToMatch(same >= 0 ? same : labels.findIndex((label) => label.startsWith(typed)));
  }

  /** @param {number} place */
  #goToMatch(place) {
    const matches = this.#matches();
    this.#match = Math.max(0, Math.min(place, matches.length - 1));
    const match = this.#finder?.value.trim() ? matches[this.#match] : undefined;
    for (const option of this.#options) option.node.classList.toggle("match", option === match);
    match?.node.scrollIntoView({ block: "nearest" });
  }

  #stopFinding() {
    if (!this.#finder) return;
    this.#finder.value = "";
    this.#finder.blur();
    this.#find();
  }
}
