// One question: its name, its definition, when it applies, and its values with their examples.
import { element, holding } from "../dom.js";
import { examplePicture } from "../shared/guide.js";
import { asked, button, needsDrawing, optionsFor, setText } from "../shared/parts.js";
import { call, sendFile } from "../shared/server.js";
import { recall, remember } from "../shared/tab.js";
import { ConditionControls } from "./condition.js";
import { KINDS, OUTCOME } from "./draft-row.js";

/** @import { Edit, EditedQuestion, Named } from "../types.js" */
/** @import { OnlyIf } from "./condition.js" */
/** @typedef {{ question: string, value?: string, edition: number }} Subject */

/** @param {EditedQuestion} question */
function hasOneValue({ kind }) {
  return kind === "one" || kind === "ordered";
}

export class Editor {
  /** @type {EditedQuestion} */
  #question = {
    id: 0,
    ids: [],
    name: "",
    label: "",
    definition: "",
    kind: "one",
    unit: "",
    only_if: {},
    outcome: false,
    retired: false,
    former: [],
    merged: [],
    values: [],
  };
  /** @type {Map<number, { text: string, replaces: string }>} by question id: unsaved definitions */
  #typed = new Map();
  #condition = new ConditionControls((onlyIf) => this.#setCondition(onlyIf));
  /** @type {OnlyIf | null} what the controls show while that is incomplete, or being saved */
  #unsavedCondition = null;

  /** @param {import("./questions.js").QuestionsPage} owner */
  constructor(owner) {
    const { $ } = owner;
    this.owner = owner;
    // The second click of a double click on "Add" lands on these.
    $("rename").onclick = (event) =>
      event.detail > 1 || this.#rename(this.#subject, this.#question.name);
    $("merge").onclick = (event) => event.detail > 1 || this.#mergeQuestion(this.#question);
    $("retire").onclick = (event) =>
      event.detail > 1 || this.#toggle(this.#subject, this.#question);
    $("ordered").onchange = () =>
      this.#edit("order", { ...this.#subject, ordered: $.input("ordered").checked });
    $("condition").append(this.#condition.node);
    $("outcome").after(` ${OUTCOME}`);
    $("outcome").onchange = () =>
      this.#edit("outcome", { ...this.#subject, outcome: $.input("outcome").checked });
    $("positive").onchange = () =>
      this.#edit("positive", { ...this.#subject, value: $.select("positive").value });
    $("unit").onchange = () =>
      this.#edit("unit", { ...this.#subject, unit: $.input("unit").value });
    $("definition").oninput = () => this.#keepTyped();
    $("definition").onblur = () => this.#saveDefinition();
    $("save-definition").onclick = () => this.#saveDefinition();
    $("new-value").onsubmit = async (event) => {
      event.preventDefault();
      const name = $.input("value-name").value;
      $.input("value-name").value = "";
      const isSaved = await this.#edit("add_value", { ...this.#subject, name });
      if (!isSaved) $.input("value-name").value ||= name;
    };
  }

  /** The question on the screen. Its name may pass to another before an edit arrives. */
  get #subject() {
    return { question: this.#question.name, edition: this.owner.list.edition };
  }

  /** With the definitions that were typed for this project before a reload, and not saved. */
  restore() {
    this.#typed = new Map(recall(`definitions.${this.owner.project}`, []));
  }

  /**
   * @param {Edit["kind"]} kind
   * @param {Omit<Edit, "kind">} details
   */
  #edit(kind, details) {
    const { project } = this.owner;
    return this.owner.change(() => call("edit-question", { project, edit: { kind, ...details } }));
  }

  /**
   * @param {Subject} subject
   * @param {Named} named
   */
  #toggle(subject, { retired }) {
    return this.#edit(retired ? "bring_back" : "retire", subject);
  }

  /** @param {OnlyIf} onlyIf */
  async #setCondition(onlyIf) {
    this.#unsavedCondition = onlyIf;
    this.#drawCondition();
    if (Object.values(onlyIf).some((values) => !values.length)) return;
    await this.#edit("condition", { ...this.#subject, only_if: onlyIf });
    if (this.#unsavedCondition === onlyIf) this.#unsavedCondition = null;
    this.#drawCondition();
  }

  #drawCondition() {
    const { name, only_if: saved } = this.#question;
    const parents = this.owner.parents.filter((each) => each.name !== name);
    this.owner.$("condition").hidden = !name || !parents.length;
    this.#condition.draw(this.#unsavedCondition ?? saved, parents);
  }

  #keepTyped() {
    const { id, definition } = this.#question;
    const replaces = this.#typed.get(id)?.replaces ?? definition;
    this.#typed.set(id, { text: this.owner.$.input("definition").value, replaces });
    this.#drawDefinition();
  }

  async #saveDefinition() {
    const { id } = this.#question;
    const typed = this.#typed.get(id);
    if (!typed) return;
    const { text, replaces } = typed;
    const isSaved = await this.#edit("define", { ...this.#subject, definition: text, replaces });
    const latest = this.#typed.get(id);
    const stored = this.owner.list.questions.find((each) => each.id === id);
    if (isSaved && latest === typed) this.#typed.delete(id);
    else if (latest && stored) latest.replaces = stored.definition;
    this.#drawDefinition();
  }

  /**
   * @param {Subject} subject
   * @param {string} name
   */
  async #rename(subject, name) {
    const { $ } = this.owner;
    setText($("rename-title"), `Rename “${name}”`);
    $.input("new-name").value = name;
    const answer = asked($.dialog("renaming"));
    $.input("new-name").select();
    if (await answer) this.#edit("rename", { ...subject, name: $.input("new-name").value });
  }

  /**
   * @template {Named} T
   * @param {T} source
   * @param {T[]} among
   * @param {string} explanation
   * @param {(target: T) => Element[]} [matches] what else must be chosen, for a target
   * @returns {Promise<T | null>}
   */
  async #askForTarget(source, among, explanation, matches = () => []) {
    const { $ } = this.owner;
    const targets = among.filter((each) => each.name !== source.name && !each.retired);
    const options = targets.map(({ name }, i) => new Option(name || "Class", String(i)));
    const target = () => targets[$.select("target").selectedIndex - 1];
    setText($("merge-title"), `Merge “${source.name}” into`);
    setText($("merge-text"), explanation);
    $("target").replaceChildren(new Option("Choose", ""), ...options);
    $("matches").replaceChildren();
    $("target").onchange = () =>
      $("matches").replaceChildren(...(target() ? matches(target()) : []));
    return (await asked($.dialog("merging"))) ? target() : null;
  }

  /** @param {EditedQuestion} source */
  async #mergeQuestion(source) {
    /** @param {EditedQuestion} target */
    const matches = (target) =>
      source.values.map(({ name }) => {
        const options = target.values.map((value) => new Option(value.name, value.name));
        const same = options.find(({ value }) => value.toLowerCase() === name.toLowerCase());
        if (same) same.selected = true;
        else options.unshift(new Option(`${name} (added)`, ""));
        const select = holding(element("select", "", "", { name }), ...options);
        return holding(element("label", "", `“${name}” counts as`), select);
      });
    const { $, list } = this.owner;
    const subject = this.#subject;
    const explanation = "Where someone answered both questions, their later answer counts.";
    const target = await this.#askForTarget(
      source,
      list.questions.filter(hasOneValue),
      explanation,
      matches,
    );
    if (!target) return;
    const chosen = Array.from($("matches").querySelectorAll("select")).filter((s) => s.value);
    const countsAs = Object.fromEntries(chosen.map(({ name, value }) => [name, value]));
    this.#edit("merge", { ...subject, name: target.name, counts_as: countsAs });
  }

  /**
   * @param {Subject} subject
   * @param {Named} value
   */
  async #mergeValue(subject, value) {
    const explanation = `Every answer “${value.name}” will count as the one that you choose.`;
    const target = await this.#askForTarget(value, this.#question.values, explanation);
    if (target) this.#edit("merge", { ...subject, name: target.name });
  }

  /** @param {Required<Subject>} subject */
  #addExamples(subject) {
    const { $, project } = this.owner;
    const input = $.input("example-files");
    input.onchange = () => {
      for (const file of input.files ?? []) {
        const about = { project, ...subject, name: file.name };
        this.owner.change(() => sendFile("add-example", about, file));
      }
      input.value = "";
    };
    input.click();
  }

  /** @param {EditedQuestion} question */
  draw(question) {
    const { $, list } = this.owner;
    const isAnother = question.id !== this.#question.id;
    if (isAnother) this.#unsavedCondition = null;
    this.#question = question;
    setText($("title"), question.retired ? `${question.label} (retired)` : question.label);
    setText($("retire"), question.retired ? "Bring back" : "Retire");
    $("rename").hidden = !question.name;
    $("merge").hidden = !question.name || !hasOneValue(question) || list.questions.length < 2;
    this.#drawKind(isAnother);
    this.#drawCondition();
    this.#drawDefinition();
    const { id, name, former, merged, values } = question;
    if (!needsDrawing($("values"), [this.owner.project, id, name, former, merged, values])) return;
    const focused = $("values").querySelector(":focus")?.getAttribute("aria-label");
    $("history").replaceChildren(...this.#history(this.#subject, question));
    $("values").replaceChildren(...values.map((value, place) => this.#row(value, place)));
    const buttons = Array.from($("values").querySelectorAll("button"));
    if (focused) buttons.find((node) => node.getAttribute("aria-label") === focused)?.focus();
  }

  /** @param {boolean} isAnother than the question that was drawn last */
  #drawKind(isAnother) {
    const { $, list } = this.owner;
    const { name, kind, unit, outcome, values } = this.#question;
    setText($("kind"), KINDS[kind]);
    $("scale-field").hidden = !hasOneValue(this.#question);
    $("unit-field").hidden = kind !== "number";
    $("new-value").hidden = kind === "number";
    $("positive-field").hidden = Boolean(name);
    $.input("ordered").checked = kind === "ordered";
    $.input("outcome").checked = outcome;
    if (isAnother || !$("unit").matches(":focus")) $.input("unit").value = unit;
    const classes = name ? [] : values.filter((each) => !each.retired).map((each) => each.name);
    if (needsDrawing($("positive"), classes)) {
      $("positive").replaceChildren(...optionsFor("Not named", classes));
      $.select("positive").options[0].disabled = true;
    }
    $.select("positive").value = list.positive ?? "";
  }

  #drawDefinition() {
    const { $ } = this.owner;
    remember(`definitions.${this.owner.project}`, [...this.#typed]);
    const typed = this.#typed.get(this.#question.id);
    const text = typed?.text ?? this.#question.definition;
    if ($.input("definition").value !== text) $.input("definition").value = text;
    setText($("save-definition"), typed || !text ? "Save" : "Saved");
    $.button("save-definition").disabled = !typed;
  }

  /**
   * @param {Subject} subject
   * @param {Named} named
   */
  #history(subject, { former, merged }) {
    const ways = merged.map((name) =>
      button(`Undo the merge of “${name}”`, () => this.#edit("unmerge", { ...subject, name })),
    );
    return former.length ? [`formerly ${former.join(", ")}`, ...ways] : ways;
  }

  /**
   * @param {EditedQuestion["values"][number]} value
   * @param {number} place
   */
  #row(value, place) {
    const { values, kind } = this.#question;
    const subject = { ...this.#subject, value: value.name };
    /**
     * @param {string} text
     * @param {() => unknown} act
     * @param {string} [spoken]
     */
    const tool = (text, act, spoken = text) => {
      const attributes = { "aria-label": `${spoken}: ${value.name}` };
      // The second click of a double click would land on another value.
      return button(text, (event) => event.detail > 1 || act(), "", attributes);
    };
    const up = tool("↑", () => this.#edit("move", { ...subject, step: -1 }), "Move up");
    const down = tool("↓", () => this.#edit("move", { ...subject, step: 1 }), "Move down");
    up.disabled = place === 0;
    down.disabled = place === values.length - 1;
    const line = holding(
      element("div", "bar"),
      up,
      down,
      value.retired
        ? element("b", "retired", `${value.name} (retired)`)
        : element("b", "", value.name),
      holding(element("span", "bar small grow"), ...this.#history(subject, value)),
      tool("Add examples", () => this.#addExamples(subject)),
      tool("Rename", () => this.#rename(subject, value.name)),
      ...(kind === "several" ? [] : [tool("Merge into…", () => this.#mergeValue(subject, value))]),
      tool(value.retired ? "Bring back" : "Retire", () => this.#toggle(subject, value)),
    );
    const pictures = value.examples.map((number, i) => {
      const { project } = this.owner;
      const removal = { project, ...this.#subject, number };
      const remove = button("×", (event) => {
        if (event.detail < 2) this.owner.change(() => call("remove-example", removal));
      });
      remove.setAttribute("aria-label", `Remove: Example ${i + 1} of ${value.name}`);
      return holding(element("div", "example"), examplePicture(number, i, value.name), remove);
    });
    const examples = holding(element("div", "bar pictures"), ...pictures);
    return holding(element("div", "value-row"), line, examples);
  }
}
