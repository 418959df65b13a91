// One question that is not saved yet: what it was read as, and the controls that change that.
import { element, holding, setPressed } from "../dom.js";
import { button, counted, needsDrawing, optionsFor, setText } from "../shared/parts.js";
import { ConditionControls, conditionInWords } from "./condition.js";

/** @import { Draft, ShownDraft } from "../types.js" */
/** @import { OnlyIf, Parent } from "./condition.js" */
/**
 * @typedef {object} Choices what the person has made of it
 * @property {Required<Draft>} draft
 * @property {number | null} reading the place of the one that they picked
 * @property {boolean} hasPickedCondition
 * @property {boolean} isLeftOut
 */

export const KINDS = {
  one: "One answer",
  several: "Several answers",
  ordered: "A scale",
  "yes-no": "Yes or no",
  number: "A number",
};
export const OUTCOME =
  "It is an outcome, such as a biopsy’s result: taken from a table, and never asked";

/** @param {Draft} draft */
function kindOf({ kind = "one", values = [] }) {
  return kind === "one" && values.join() === "no,yes" ? "yes-no" : kind;
}

/**
 * @param {Draft} draft
 * @param {Draft[]} others its fellow readings
 */
function readingInWords(draft, others) {
  const kind = kindOf(draft);
  if (kind === "number") return draft.unit ? `A number in ${draft.unit}` : KINDS.number;
  const first = others.find((each) => kindOf(each) === kind);
  return first === draft ? KINDS[kind] : `${KINDS[kind]} of: ${draft.values?.join(", ")}`;
}

/**
 * @param {string} text
 * @param {HTMLElement} control
 */
function labelled(text, control) {
  return holding(element("label", "field"), element("span", "small", text), control);
}

export class DraftRow {
  #tick = element("input", "", "", { type: "checkbox" });
  #title = element("b");
  #kind = element("select");
  #chips = element("span", "grow");
  #unit = element("input", "unit", "", { type: "text", placeholder: "Unit", maxlength: 200 });
  #more = button("Change", () => this.#open(Boolean(this.#details.hidden)));
  #about = element("p", "small");
  #asking = element("div", "asking");
  #details = element("div", "details", "", { hidden: "" });
  #name = element("input", "", "", { type: "text", maxlength: 200 });
  #values = element("textarea", "", "", { rows: 4 });
  #valuesField = labelled("Possible answers, one per line", this.#values);
  #condition = new ConditionControls((onlyIf) => this.#pickCondition(onlyIf));
  #outcome = element("input", "", "", { type: "checkbox" });
  #outcomeField = holding(element("label"), this.#outcome, ` ${OUTCOME}`);
  #positive = element("select");
  #positiveField = labelled("The class to find, for sensitivity and specificity", this.#positive);

  /**
   * @param {ShownDraft} shown
   * @param {Choices | undefined} earlier
   * @param {() => void} changed
   */
  constructor(shown, earlier, changed) {
    this.shown = shown;
    this.changed = changed;
    /** The name by which conditions refer to it, whatever it is called since. */
    this.key = shown.draft.name;
    const draft = /** @type {Required<Draft>} */ ({ ...shown.draft });
    /** @type {Choices} */
    this.choices = earlier ?? { draft, reading: null, hasPickedCondition: false, isLeftOut: false };
    this.#kind.append(...Object.entries(KINDS).map(([kind, text]) => new Option(text, kind)));
    this.#details.append(labelled("Name", this.#name), this.#valuesField, this.#condition.node);
    const name = holding(element("label"), this.#tick, this.#title);
    const summary = holding(element("div", "bar"), this.#kind, this.#unit, this.#chips, this.#more);
    const rest = [
      this.#about,
      this.#asking,
      this.#details,
      this.#outcomeField,
      this.#positiveField,
    ];
    this.node = holding(element("div", "draft"), name, summary, ...rest);
    this.#wire();
  }

  #wire() {
    this.#tick.onchange = () => {
      this.choices.isLeftOut = !this.#tick.checked;
      this.changed();
    };
    this.#kind.onchange = () => this.#setKind(/** @type {keyof typeof KINDS} */ (this.#kind.value));
    this.#unit.oninput = () => this.#set({ unit: this.#unit.value });
    this.#name.oninput = () => this.#set({ name: this.#name.value });
    this.#outcome.onchange = () => this.#set({ outcome: this.#outcome.checked });
    this.#positive.onchange = () => this.#set({ positive: this.#positive.value || null });
    this.#values.oninput = () => {
      const lines = /** @type {string} */ (this.#values.value).split("\n");
      this.#set({ values: lines.map((line) => line.trim()).filter(Boolean) });
    };
  }

  /** @param {Partial<Draft>} changes */
  #set(changes) {
    Object.assign(this.choices.draft, changes);
    this.changed();
  }

  /** @param {keyof typeof KINDS} kind */
  #setKind(kind) {
    const { draft } = this.choices;
    const listed = [draft, ...this.shown.readings, this.shown.draft].find(
      (each) => each.values?.length && kindOf(each) !== "yes-no",
    );
    const values = kind === "yes-no" ? ["no", "yes"] : (listed?.values ?? []);
    this.choices.reading = -1;
    this.#set({ kind: kind === "yes-no" ? "one" : kind, values });
    if (kind !== "number" && values.length < 2) this.#open(true);
  }

  /** @param {number} place */
  pickReading(place) {
    const { kind, values, unit, definition } = this.shown.readings[place];
    this.choices.reading = place;
    this.#set({ kind, values, unit, definition });
  }

  /** @param {OnlyIf} onlyIf */
  #pickCondition(onlyIf) {
    this.choices.hasPickedCondition = true;
    this.#set({ only_if: onlyIf });
  }

  /** @param {boolean} isOpen */
  #open(isOpen) {
    this.#details.hidden = !isOpen;
    this.changed();
  }

  get label() {
    const { name } = this.choices.draft;
    return name === this.key ? this.shown.label : name;
  }

  get lacksReading() {
    return this.shown.readings.length > 0 && this.choices.reading === null;
  }

  get lacksCondition() {
    const { hasPickedCondition, draft } = this.choices;
    const isUnpicked = this.shown.conditions.length > 0 && !hasPickedCondition;
    return isUnpicked || Object.values(draft.only_if).some((values) => !values.length);
  }

  /** Whether its line is only a name, and no reading has been picked yet. */
  get isBare() {
    const { draft } = this.shown;
    return this.lacksReading && kindOf(draft) === "yes-no" && !draft.definition;
  }

  /** Why it can't be added under its present name, if that is so. */
  get taken() {
    return this.choices.draft.name === this.key ? this.shown.taken : "";
  }

  /** @param {{ parents: Parent[], isClass: boolean, isAdded: boolean, isFixed: boolean }} place */
  draw({ parents, isClass, isAdded, isFixed }) {
    const { draft } = this.choices;
    const kind = kindOf(draft);
    const isOpen = !this.#details.hidden;
    this.#tick.checked = isAdded;
    this.#tick.disabled = isFixed || Boolean(this.taken && !isClass);
    setText(this.#title, isClass && this.key !== "class" ? `Class (${this.label})` : this.label);
    const spoken = { Kind: this.#kind, Unit: this.#unit, Change: this.#more };
    for (const [what, node] of Object.entries(spoken)) {
      node.setAttribute("aria-label", `${what}: ${this.label}`);
    }
    this.#more.setAttribute("aria-expanded", String(isOpen));
    this.#kind.value = kind;
    this.#kind.hidden = this.lacksReading && !isOpen;
    this.#kind.disabled = this.#more.disabled = isFixed;
    this.#unit.hidden = kind !== "number" || this.#kind.hidden;
    this.#valuesField.hidden = kind === "number";
    this.#condition.node.hidden = isClass;
    const hasRemark = this.shown.readings.length > 0 && Boolean(this.shown.draft.definition);
    this.#outcomeField.hidden = !(isOpen || ((isClass || hasRemark) && isAdded && !isFixed));
    this.#outcome.checked = draft.outcome;
    this.#positiveField.hidden = !isClass || this.#outcomeField.hidden;
    /** @type {[HTMLInputElement | HTMLTextAreaElement, string][]} */
    const fields = [
      [this.#unit, draft.unit],
      [this.#name, draft.name],
      [this.#values, draft.values.join("\n")],
    ];
    for (const [field, text] of fields) {
      if (!field.matches(":focus")) field.value = text;
    }
    if (isOpen) this.#condition.draw(draft.only_if, parents);
    this.#drawValues(kind === "number" || kind === "yes-no" ? [] : draft.values);
    this.#drawAbout(parents, isClass);
    this.#drawAsking(parents, isAdded, isClass);
  }

  /** @param {string[]} values */
  #drawValues(values) {
    const { kind, positive } = this.choices.draft;
    if (needsDrawing(this.#chips, [values, kind])) {
      const chips = values.map((value) => element("span", "chip", value));
      const between = kind === "ordered" ? "<" : " ";
      this.#chips.replaceChildren(...chips.flatMap((chip, i) => (i ? [between, chip] : [chip])));
    }
    const all = this.choices.draft.values;
    if (this.#positiveField.hidden) return;
    if (needsDrawing(this.#positive, all)) {
      this.#positive.replaceChildren(...optionsFor("Not named", all));
    }
    this.#positive.value = positive && all.includes(positive) ? positive : "";
  }

  /**
   * @param {Parent[]} parents
   * @param {boolean} isClass
   */
  #drawAbout(parents, isClass) {
    const { only_if: onlyIf, outcome, definition } = this.choices.draft;
    const facts = [
      !isClass && this.taken,
      !isClass && Object.keys(onlyIf).length > 0 && conditionInWords(onlyIf, parents),
      outcome && this.#outcomeField.hidden && "An outcome",
      this.lacksReading && !this.isBare ? `You wrote: ${this.shown.line}` : definition,
      this.shown.examples && counted(this.shown.examples, "example"),
    ];
    setText(this.#about, facts.filter(Boolean).join(" · "));
  }

  /**
   * The buttons stay once one is picked, so that nothing moves under a quick hand.
   * @param {Parent[]} parents
   * @param {boolean} isAdded
   * @param {boolean} isClass
   */
  #drawAsking(parents, isAdded, isClass) {
    const { readings, conditions } = this.shown;
    const { reading, hasPickedCondition, draft } = this.choices;
    const ways = conditions.length && !isClass ? [{}, ...conditions] : [];
    const texts = [
      readings.map((each) => readingInWords(each, readings)),
      ways.map((each) => conditionInWords(each, parents)),
    ];
    if (needsDrawing(this.#asking, texts)) {
      /** @type {((place: number) => void)[]} */
      const picks = [(i) => this.pickReading(i), (i) => this.#pickCondition(ways[i])];
      const groups = ["What is it?", "When is it asked?"].map((prompt, g) => {
        const buttons = texts[g].map((text, i) => button(text, () => picks[g](i), "toggle"));
        const group = element("div", "bar", "", { role: "group", "aria-label": prompt });
        group.hidden = !buttons.length;
        return holding(group, element("span", "", prompt), ...buttons);
      });
      this.#asking.replaceChildren(...groups);
    }
    const same = (/** @type {OnlyIf} */ way) =>
      JSON.stringify(way) === JSON.stringify(draft.only_if);
    const picked = [reading, hasPickedCondition ? ways.findIndex(same) : null];
    for (const [g, group] of Array.from(this.#asking.children).entries()) {
      group.classList.toggle("wanted", picked[g] === null);
      for (const [i, node] of group.querySelectorAll("button").entries()) {
        setPressed(node, i === picked[g]);
      }
    }
    this.#asking.hidden = !isAdded;
  }
}
