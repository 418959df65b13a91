// The questions that are about to be added, and the choices that they still need.
import { element } from "../dom.js";
import { counted, needsDrawing, setText } from "../shared/parts.js";
import { recall, remember } from "../shared/tab.js";
import { DraftRow } from "./draft-row.js";

/** @import { Draft, Drafts } from "../types.js" */
/** @import { Choices } from "./draft-row.js" */

const NO_CLASS = "\n"; // in place of a row's key, which can't be this

export class Preview {
  /** @type {Map<string, DraftRow>} by what the server read, so that typing elsewhere keeps a row */
  #rows = new Map();
  /** @type {string[]} */
  problems = [];
  #isText = true;
  #isFixed = false;
  /** The key of the row that was picked as the class; empty until one is. */
  #picked = "";

  /**
   * @param {import("./questions.js").QuestionsPage} owner
   * @param {() => void} changed
   */
  constructor(owner, changed) {
    const { $ } = owner;
    this.owner = owner;
    this.changed = changed;
    $("which-class").onchange = () => {
      this.#picked = $.select("which-class").value;
      this.#keep();
    };
    $("choices-left").onclick = () => {
      const wanted = $("preview").querySelectorAll(
        ".wanted :is(button, select), :has(> .wanted) > select",
      );
      /** @type {HTMLElement | undefined} */ (
        [...wanted].find((each) => each.checkVisibility())
      )?.focus();
    };
    $("all-yes-no").onclick = () => {
      for (const row of this.#added.filter((each) => each.isBare)) row.pickReading(0);
    };
  }

  /** Choices about pasted text outlast a reload, as the text does. */
  #keep() {
    const rows = Array.from(this.#rows, ([read, row]) => [read, row.choices]);
    if (this.#isText) remember(`choices.${this.owner.project}`, { picked: this.#picked, rows });
    this.changed();
  }

  forget() {
    if (this.#isText) remember(`choices.${this.owner.project}`, null);
    this.#rows.clear();
  }

  /**
   * @param {Drafts} drafts
   * @param {boolean} isText
   */
  take({ questions, problems, notes }, isText) {
    const { $, project } = this.owner;
    /** @type {{ picked: string, rows: [string, Choices][] }} */
    const none = { picked: "", rows: [] };
    const kept = isText ? recall(`choices.${project}`, none) : none;
    const earlier = new Map(kept.rows);
    this.#rows = new Map(
      questions.map((shown) => {
        const read = JSON.stringify([project, shown]);
        const row =
          this.#rows.get(read) ?? new DraftRow(shown, earlier.get(read), () => this.#keep());
        return [read, row];
      }),
    );
    this.#isText = isText;
    this.#picked = kept.picked;
    this.problems = problems;
    const heading = `${counted(questions.length, "question")} understood`;
    setText($("understood"), questions.length ? heading : "Your questions will appear here");
    if (!needsDrawing($("drafts"), [problems, [...this.#rows.keys()], notes])) {
      if (this.#all.every(({ node }) => node.isConnected)) return;
    }
    $("drafts").replaceChildren(
      ...problems.map((text) => element("p", "problem", text)),
      ...this.#all.map(({ node }) => node),
      ...notes.map((text) => element("p", "note", text)),
    );
  }

  get #all() {
    return [...this.#rows.values()];
  }

  get #added() {
    return this.#all.filter((row) => !row.taken && (this.#isFixed || !row.choices.isLeftOut));
  }

  get #namedClass() {
    return this.#added.find(({ choices }) => choices.draft.name.toLowerCase() === "class");
  }

  /** The rows among which the person is asked for the class. */
  get #possibleClasses() {
    const hasOne = this.#namedClass || this.owner.list.questions.some(({ name }) => !name);
    const canBe = (/** @type {DraftRow} */ { choices }) =>
      ["one", "ordered"].includes(choices.draft.kind);
    return hasOne || !this.#isText ? [] : this.#added.filter(canBe);
  }

  get #class() {
    return this.#namedClass ?? this.#possibleClasses.find(({ key }) => key === this.#picked);
  }

  /** Only a project's first questions must settle it. */
  get #lacksClass() {
    const isOpen = this.#possibleClasses.length > 0 && !this.#class && this.#picked !== NO_CLASS;
    return isOpen && !this.owner.list.questions.length;
  }

  get choicesLeft() {
    const chosen = this.#class;
    const ofRows = this.#added.flatMap((r) => [r.lacksReading, r !== chosen && r.lacksCondition]);
    return [this.#lacksClass, ...ofRows].filter(Boolean).length;
  }

  /** @returns {Draft[]} as they are to be saved */
  get drafts() {
    const chosen = this.#class;
    const added = this.#added;
    const names = new Map(added.map((r) => [r.key, r === chosen ? "class" : r.choices.draft.name]));
    return added.map((row) => {
      const { draft } = row.choices;
      const isNumber = draft.kind === "number";
      const conditions = row === chosen ? [] : Object.entries(draft.only_if);
      return {
        ...draft,
        name: names.get(row.key) ?? draft.name,
        values: isNumber ? [] : draft.values,
        unit: isNumber ? draft.unit : "",
        positive:
          row === chosen && draft.values.includes(draft.positive ?? "") ? draft.positive : null,
        only_if: Object.fromEntries(conditions.map(([key, on]) => [names.get(key) ?? key, on])),
      };
    });
  }

  /** @param {boolean} isFixed whether they are a helping model's, which come as they are */
  draw(isFixed) {
    const { $ } = this.owner;
    this.#isFixed = isFixed;
    const [added, chosen] = [new Set(this.#added), this.#class];
    const parents = [...added]
      .filter(({ choices }) => choices.draft.kind !== "number")
      .map(({ key, label, choices: { draft } }) => {
        return { name: key, label, values: draft.values, isSeveral: draft.kind === "several" };
      })
      .concat(this.owner.parents);
    for (const row of this.#all) {
      const others = parents.filter(({ name }) => name !== row.key);
      row.draw({ parents: others, isClass: row === chosen, isAdded: added.has(row), isFixed });
    }
    const bare = [...added].filter((row) => row.isBare).length;
    $("all-yes-no").hidden = bare < 2;
    setText($("all-yes-no"), `Make the ${bare} lines without answers yes or no`);
    this.#drawClassChoice();
  }

  #drawClassChoice() {
    const { $ } = this.owner;
    const select = $.select("which-class");
    const offered = this.#possibleClasses.map(({ key, label }) => [label, key]);
    $("class-choice").hidden = !offered.length;
    $("class-choice").classList.toggle("wanted", this.#lacksClass);
    if (needsDrawing(select, offered)) {
      const all = [["Choose", ""], ...offered, ["None of these", NO_CLASS]];
      select.replaceChildren(...all.map(([label, key]) => new Option(label, key)));
    }
    select.value = this.#class || this.#picked === NO_CLASS ? this.#picked : "";
  }
}
