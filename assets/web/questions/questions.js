// The Questions page: the list of a project's questions, beside the editor or the adding of new ones.
import { setPressed } from "../dom.js";
import { builtOnce, heard, pageWanted } from "../shared/connection.js";
import { download } from "../shared/downloads.js";
import { takeFocus } from "../shared/keyboard.js";
import { button, needsDrawing, partsOf, setText } from "../shared/parts.js";
import { asServerError, call, page } from "../shared/server.js";
import { recall, remember } from "../shared/tab.js";
import { Adding } from "./adding.js";
import { Editor } from "./editor.js";

/** @import { ProjectState, QuestionList } from "../types.js" */
/** @typedef {{ models: string[], projects: string[] }} Data */

/** @type {QuestionList} */
const NOT_LOADED = { revision: -1, edition: 0, questions: [], positive: null };

export class QuestionsPage {
  project = 0;
  list = NOT_LOADED;
  /** @type {number | null} the id of the question being edited; null while questions are being added */
  chosen = null;
  #cases = 0;
  /** @type {Promise<unknown>} */
  #lastChange = Promise.resolve();

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    const $ = partsOf(root);
    this.$ = $;
    this.adding = new Adding(this);
    this.editor = new Editor(this);
    $("add-more").onclick = () => this.choose(null);
    $("way-on").onclick = (event) =>
      event.detail > 1 || pageWanted.emit(this.#cases ? "label" : "data");
    $("download-form").onclick = async () => {
      const name = `${page.projectName}-form.json`;
      setText($("refusal"), (await download("form-file", { project: this.project }, name)).problem);
    };
    $("refusal").onclick = () => setText($("refusal"), "");
    heard.listen(root, (state) => this.#hear(state));
  }

  /** The saved questions that another can depend on. */
  get parents() {
    return this.list.questions
      .filter(({ retired, kind }) => !retired && kind !== "number")
      .map(({ name, label, kind, values }) => ({
        name: name || "class",
        label,
        values: values.filter((value) => !value.retired).map((value) => value.name),
        isSeveral: kind === "several",
      }));
  }

  /** @param {Data} data */
  async enter({ models, projects }) {
    this.adding.offer(models, projects);
    if (this.project === page.project) return;
    Object.assign(this, { project: page.project, list: NOT_LOADED });
    this.chosen = recall(`question.${this.project}`, 0);
    for (const id of ["editor", "saved"]) this.$(id).hidden = true;
    this.editor.restore();
    this.adding.restore();
    await this.#fetch();
  }

  /** @param {ProjectState} state */
  #hear(state) {
    this.#cases = state.cases;
    setText(this.$("way-on"), state.cases ? "Start labelling" : "Add images");
    this.adding.retry();
    if (state.revision !== this.list.revision) this.#fetch();
  }

  async #fetch() {
    const { project } = this;
    const list = await call("questions", { project }).catch(asServerError);
    if (!(list instanceof Error) && project === this.project) this.#take(list);
  }

  /**
   * Changes are sent one at a time, in the order that they were made.
   * @param {() => Promise<QuestionList>} send
   * @returns {Promise<boolean>} whether it was saved
   */
  change(send) {
    const { project } = this;
    setText(this.$("refusal"), "");
    const saved = this.#lastChange.then(async () => {
      const list = await send().catch(asServerError);
      if (list instanceof Error) {
        await this.#fetch();
        setText(this.$("refusal"), `Not saved. ${list.message}`);
      } else if (project === this.project) this.#take(list);
      return !(list instanceof Error);
    });
    this.#lastChange = saved;
    return saved;
  }

  /** @param {QuestionList} list */
  #take(list) {
    if (list.revision < this.list.revision) return;
    this.list = list;
    const { chosen } = this;
    const found = list.questions.find(({ ids }) => ids.includes(chosen ?? 0));
    this.choose(chosen === null ? null : ((found ?? list.questions[0])?.id ?? null));
  }

  /** @param {number | null} id */
  choose(id) {
    const { $, list } = this;
    this.chosen = id;
    if (id !== null) remember(`question.${this.project}`, id);
    const question = list.questions.find((each) => each.id === id);
    $("index").hidden = !list.questions.length;
    const opens = $("adding").hidden && !question;
    $("adding").hidden = Boolean(question);
    $("first").hidden = list.questions.length > 0;
    if (opens) takeFocus($("typed"));
    $("editor").hidden = !question;
    setPressed($("add-more"), !question);
    this.#drawIndex();
    if (question) this.editor.draw(question);
    else this.adding.draw();
  }

  #drawIndex() {
    const { questions } = this.list;
    const index = this.$("question-list");
    const entries = questions.map(({ id, label, retired }) => ({ id, label, retired }));
    if (needsDrawing(index, entries)) {
      const buttons = entries.map(({ id, label, retired }) => {
        const text = retired ? `${label} (retired)` : label;
        return button(text, () => this.choose(id), retired ? "retired" : "");
      });
      index.replaceChildren(...buttons);
    }
    for (const [i, { id }] of questions.entries()) {
      index.children[i].setAttribute("aria-current", String(id === this.chosen));
    }
  }
}

/** @param {import("../streamlit.js").ComponentArguments<Data>} args */
export function mount(args) {
  builtOnce(args, (root) => new QuestionsPage(root)).enter(args.data);
}
