// Adding questions: from text, a model or another project. They are shown before saving.
import { element, holding, setPressed } from "../dom.js";
import { pageWanted } from "../shared/connection.js";
import { counted, optionsFor, setText } from "../shared/parts.js";
import { asServerError, call } from "../shared/server.js";
import { recall, remember } from "../shared/tab.js";

/** @import { Drafts, Source } from "../types.js" */

const TYPING_PAUSE = 200; // ms
/** @type {Drafts} */
const NOTHING = { questions: [], problems: [], notes: [] };

/** @param {Drafts["questions"][number]["draft"]} draft */
function chipsOf({ values, ordered }) {
  const chips = values.map((value) => element("span", "chip", value));
  const between = ordered ? "<" : " ";
  return holding(element("span"), ...chips.flatMap((chip, i) => (i ? [between, chip] : [chip])));
}

/**
 * @param {HTMLSelectElement} select
 * @param {string} prompt
 * @param {string[]} names
 */
function fill(select, prompt, names) {
  const { value } = select;
  select.replaceChildren(...optionsFor(prompt, names));
  if (names.includes(value)) select.value = value;
}

export class Adding {
  #way = "text";
  #drafts = NOTHING;
  /** @type {Set<string>} the names that have been unticked */
  #leftOut = new Set();
  #timer = 0;
  #readings = 0; // started so far; only the latest is drawn
  /** @type {Promise<void> | null} */
  #reading = null;
  #isSaving = false;
  #wasUnreachable = false;

  /** @param {import("./questions.js").QuestionsPage} owner */
  constructor(owner) {
    const { $ } = owner;
    this.owner = owner;
    for (const way of $("ways").querySelectorAll("button")) {
      way.onclick = () => this.#choose(way.value);
    }
    $("to-tables").onclick = () => pageWanted.emit("data");
    $("typed").oninput = () => {
      remember(`typed.${owner.project}`, $.input("typed").value);
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#read(), TYPING_PAUSE);
    };
    for (const id of ["model", "other"]) $(id).onchange = () => this.#read();
    $("helps").onchange = () => this.#draw();
    $("save-questions").onclick = () => this.#save();
  }

  /**
   * @param {string[]} models
   * @param {string[]} projects
   */
  offer(models, projects) {
    fill(this.owner.$.select("model"), "Choose a model", models);
    fill(this.owner.$.select("other"), "Choose a project", projects);
  }

  /** With what was typed before a reload. */
  restore() {
    this.owner.$.input("typed").value = recall(`typed.${this.owner.project}`, "");
    this.#choose("text");
  }

  /** @param {string} way */
  #choose(way) {
    const { $ } = this.owner;
    this.#way = way;
    this.#leftOut.clear();
    for (const node of $("ways").querySelectorAll("button")) {
      setPressed(node, node.value === way);
      $(`from-${node.value}`).hidden = node.value !== way;
    }
    this.#read();
  }

  get #modelToUse() {
    const { $ } = this.owner;
    return this.#way === "model" && $.input("helps").checked ? $.select("model").value : "";
  }

  /** @returns {Promise<Drafts>} */
  async #ask() {
    const { $, project } = this.owner;
    /** @type {Record<string, Omit<Source, "project">>} */
    const sources = {
      text: { text: $.input("typed").value },
      model: { model: $.select("model").value },
      project: { other_project: $.select("other").value },
    };
    return call("draft-questions", { project, ...sources[this.#way] });
  }

  /** Once the server is back, reads what was typed while it was away. */
  retry() {
    if (this.#wasUnreachable) this.#read();
  }

  #read() {
    clearTimeout(this.#timer);
    this.#timer = 0;
    this.#wasUnreachable = false;
    const reading = ++this.#readings;
    this.#reading = this.#ask()
      .catch((error) => {
        this.#wasUnreachable = !asServerError(error).isFinal;
        return { ...NOTHING, problems: [error.message] };
      })
      .then((drafts) => {
        if (reading !== this.#readings) return;
        this.#drafts = drafts;
        this.#reading = null;
        this.#draw();
      });
  }

  get #ticked() {
    const isWanted = (/** @type {string} */ name) => this.#modelToUse || !this.#leftOut.has(name);
    return this.#drafts.questions.filter(({ draft, taken }) => !taken && isWanted(draft.name));
  }

  #draw() {
    const { $ } = this.owner;
    const { questions, problems, notes } = this.#drafts;
    const heading = `${counted(questions.length, "question")} understood`;
    setText($("understood"), questions.length ? heading : "Your questions will appear here");
    $("drafts").replaceChildren(
      ...problems.map((text) => element("p", "problem", text)),
      ...questions.map((question) => this.#row(question)),
      ...notes.map((text) => element("p", "note", text)),
    );
    this.drawButton();
  }

  /** @param {Drafts["questions"][number]} question */
  #row({ draft, label, examples, taken }) {
    const tick = element("input", "", "", { type: "checkbox" });
    tick.checked = !taken && (Boolean(this.#modelToUse) || !this.#leftOut.has(draft.name));
    tick.disabled = Boolean(taken || this.#modelToUse);
    tick.onchange = () => {
      if (!this.#leftOut.delete(draft.name)) this.#leftOut.add(draft.name);
      this.drawButton();
    };
    const details = [taken, draft.definition, examples ? counted(examples, "example") : ""];
    const lines = details.filter(Boolean).map((text) => element("span", "small", text));
    const parts = [tick, element("b", "", label), chipsOf(draft), ...lines];
    return holding(element("label", "draft"), ...parts);
  }

  drawButton() {
    const { $ } = this.owner;
    const count = this.#ticked.length;
    const hasSomething = count || this.#modelToUse;
    setText($("save-questions"), count ? `Add ${counted(count, "question")}` : "Add");
    $.button("save-questions").disabled =
      this.#isSaving || !hasSomething || this.#drafts.problems.length > 0;
  }

  async #save() {
    const { owner } = this;
    const { $, project } = owner;
    const isFirst = !owner.list.questions.length;
    this.#isSaving = true;
    this.drawButton();
    if (this.#timer) this.#read(); // the last keys must not be left out
    await this.#reading;
    const drafts = this.#ticked.map(({ draft }) => draft);
    const other = this.#way === "project" ? $.select("other").value : "";
    const request = { project, drafts, model: this.#modelToUse, examples_from: other };
    const isSaved =
      !this.#drafts.problems.length && (await owner.change(() => call("add-questions", request)));
    this.#isSaving = false;
    if (!isSaved) return this.#read();
    if (this.#way === "text") remember(`typed.${project}`, "");
    if (isFirst) $("saved").hidden = false;
    this.restore();
    owner.choose(owner.list.questions.find(({ name }) => name === drafts[0]?.name)?.id ?? null);
  }
}
