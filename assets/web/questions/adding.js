// Adding questions: from text, a form file, a model or another project. They are shown before saving.
import { setPressed } from "../dom.js";
import { pageWanted } from "../shared/connection.js";
import { counted, optionsFor, setText } from "../shared/parts.js";
import { asServerError, call, sendFile } from "../shared/server.js";
import { recall, remember } from "../shared/tab.js";
import { Preview } from "./preview.js";

/** @import { Drafts, Source } from "../types.js" */

const TYPING_PAUSE = 200; // ms
/** @type {Drafts} */
const NOTHING = { questions: [], problems: [], notes: [] };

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
    this.preview = new Preview(owner, () => this.draw());
    for (const way of $("ways").querySelectorAll("button")) {
      way.onclick = () => this.#choose(way.value);
    }
    $("to-tables").onclick = () => pageWanted.emit("data");
    $("typed").oninput = () => {
      remember(`typed.${owner.project}`, $.input("typed").value);
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#read(), TYPING_PAUSE);
    };
    for (const id of ["model", "other", "form-file"]) $(id).onchange = () => this.#read();
    $("helps").onchange = () => this.draw();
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
    if (this.#way === "file") {
      const file = $.input("form-file").files?.[0];
      return file ? sendFile("draft-form-file", { project, name: file.name }, file) : NOTHING;
    }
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
        this.preview.take(drafts, this.#way === "text");
        this.#reading = null;
        this.draw();
      });
  }

  get #isReady() {
    return !this.preview.problems.length && !this.preview.choicesLeft;
  }

  draw() {
    const { $ } = this.owner;
    this.preview.draw(Boolean(this.#modelToUse));
    const { drafts, choicesLeft } = this.preview;
    const hasSomething = drafts.length || this.#modelToUse;
    setText($("choices-left"), `${counted(choicesLeft, "choice")} to make`);
    $("choices-left").hidden = !choicesLeft;
    setText(
      $("save-questions"),
      drafts.length ? `Add ${counted(drafts.length, "question")}` : "Add",
    );
    $.button("save-questions").disabled = this.#isSaving || !hasSomething || !this.#isReady;
  }

  async #save() {
    const { owner } = this;
    const { $, project } = owner;
    const isFirst = !owner.list.questions.length;
    this.#isSaving = true;
    this.draw();
    if (this.#timer) this.#read(); // the last keys must not be left out
    await this.#reading;
    const { drafts } = this.preview;
    const other = this.#way === "project" ? $.select("other").value : "";
    const request = { project, drafts, model: this.#modelToUse, examples_from: other };
    const isSaved = this.#isReady && (await owner.change(() => call("add-questions", request)));
    this.#isSaving = false;
    if (!isSaved) return this.#read();
    if (this.#way === "text") remember(`typed.${project}`, "");
    if (isFirst) $("saved").hidden = false;
    $.input("form-file").value = "";
    this.preview.forget();
    this.restore();
    const first = owner.list.questions.find(({ name }) => (name || "class") === drafts[0]?.name);
    owner.choose(first?.id ?? null);
  }
}
