// The Review page: one case, drawn from the server's view of it. Its parts have a file each.
import { ConceptList } from "../concepts.js";
import { listenForKeys } from "../keys.js";
import { single } from "../shared/choosing.js";
import { takeSeconds } from "../shared/clock.js";
import { ask, builtOnce } from "../shared/connection.js";
import { openDialog } from "../shared/dialogs.js";
import { download } from "../shared/downloads.js";
import { showGuide } from "../shared/guide.js";
import { partsOf, setText } from "../shared/parts.js";
import { pictureOf } from "../shared/pictures.js";
import { reviewer } from "../shared/reviewer.js";
import { page } from "../shared/server.js";
import { recall, remember, TAB } from "../shared/tab.js";
import { Actions } from "./actions.js";
import { Alerts } from "./alerts.js";
import { ClassCard } from "./class-card.js";
import { Examples } from "./examples.js";
import { InsteadOffer } from "./instead.js";
import { Navigator } from "./navigator.js";
import { Note } from "./note.js";
import { Numbers } from "./numbers.js";
import { ScanViewer } from "./scan-viewer.js";
import { SimilarCases } from "./similar.js";
import { Status } from "./status.js";
import { briefing } from "./study.js";
import { Updates } from "./updates.js";
import { WhyThisClass } from "./why.js";

/** @import { NothingToRead, Schema, View, Viewer } from "../types.js" */
/** @import { Alert } from "./alerts.js" */

const SOON = 100; // ms, by when the case is on the screen

/**
 * Whether a concept is on one of the small lines by which a long form fits on the screen.
 * @param {Schema["concepts"][number]} concept
 */
function isInLongForm({ tick, name, askedAs }) {
  return tick !== null && name === askedAs;
}

/**
 * @param {View} view
 * @param {Schema} schema
 */
function howTo({ model }, { concepts, numbers }) {
  if (page.role === "viewer") return "You are a viewer here, and can't change anything.";
  if (!concepts.length && numbers.length) return "Type each number, or measure it.";
  if (!concepts.length) return "Choose the class. The keys 1 to 9 do so too.";
  if (concepts.some(isInLongForm)) {
    const follows = model ? " The other concepts and the class follow." : "";
    return `Click a value to tick or untick it, and again to take that back.${follows} ✓ confirms a whole line.`;
  }
  if (!model) return "Click a value to answer, and again to take it back.";
  return (
    "Click a value to confirm or correct it, and again to give it back. " +
    "The other concepts and the class follow."
  );
}

export class Panel {
  /** @type {View | null} the open case */
  live = null;
  /** @type {string | null} the URL of its picture */
  picture = null;
  /** @type {Schema} */
  schema = { key: "", edition: 0, classes: [], classQuestion: null, concepts: [], numbers: [] };
  place = "";

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    const $ = partsOf(root);
    this.$ = $;
    this.actions = new Actions(this);
    this.alerts = new Alerts(this);
    this.navigator = new Navigator(this);
    this.viewer = new ScanViewer(this);
    this.list = new ConceptList(this);
    this.numbers = new Numbers(this);
    this.instead = new InsteadOffer(this);
    this.classCard = new ClassCard(this);
    this.why = new WhyThisClass(this);
    this.similar = new SimilarCases(this);
    this.note = new Note(this, (note) => this.actions.saveNote(note));
    this.examples = new Examples(this);
    this.status = new Status(this);
    this.updates = new Updates(this);
    listenForKeys(this);
    $("json").onclick = () => this.#download("json");
    $("pdf").onclick = () => this.#download("pdf");
    $("png").onclick = () => this.#download("png");
    $("help").onclick = () => openDialog($.dialog("keys"));
    $.input("gradient").checked = recall("gradient", false);
    $("gradient").onchange = () => {
      remember("gradient", $.input("gradient").checked);
      this.updates.refresh();
    };
    single.take = (file) => {
      if (root.isConnected) this.navigator.upload(file);
      return root.isConnected;
    };
  }

  /** @param {string} [question] by default the active concept, or else the class */
  explain(question = this.list.active?.name ?? "") {
    const { edition } = this.schema;
    if (this.live) showGuide(this.root, this.live.project, { name: question, edition });
  }

  /** @returns {Viewer} */
  asking() {
    const solver = this.$.input("gradient").checked ? "gradient" : null;
    return {
      project: page.project,
      tab: TAB,
      reviewer: reviewer(),
      solver,
      schema_key: this.schema.key,
    };
  }

  atCase() {
    return (
      this.live && { ...this.asking(), project: this.live.project, case: this.live.case.number }
    );
  }

  /** The actions that the server has not confirmed, as the list of concepts reads them. */
  get pending() {
    return this.actions.unconfirmed.map((action) => {
      if (action.kind === "release") return { action: action.kind, concept: action.question };
      if (action.kind !== "answer") return { action: action.kind };
      const { question: concept, value } = action;
      return { action: value === null ? "cant_tell" : "answer", concept, value };
    });
  }

  /**
   * An answer from the list of concepts or from the class card.
   * @param {"answer" | "cant_tell" | "release"} kind
   * @param {{ concept: string, value?: string | string[] }} details
   */
  send(kind, { concept, value }) {
    this.instead.withdraw();
    if (kind === "release") return this.actions.act("release", { question: concept });
    return this.actions.act("answer", {
      question: concept,
      value: value ?? null,
      saw_model: Boolean(this.live?.model),
      model_version: this.live?.model?.version ?? "",
      reason: concept === this.live?.question ? "model" : "own",
    });
  }

  /** @param {"json" | "pdf" | "png"} kind */
  async #download(kind) {
    const atCase = this.atCase();
    if (!atCase) return;
    const stem = this.live?.case.name
      .split("/")
      .pop()
      ?.replace(/\.\w+$/, "");
    const against = this.$.select("why-against").value || null;
    const asked = { ...atCase, kind, against, evidence: this.viewer.evidence.subject };
    const name = kind === "png" ? `${stem}, where it looked.png` : `${stem}.${kind}`;
    const { hasCome, problem } = await download("case-file", asked, name);
    if (problem) this.alerts.tell({ kind: hasCome ? "warning" : "error", text: problem });
  }

  /** @param {View} view */
  pictureFor(view) {
    if (view.case.missing) return Promise.resolve(null);
    return pictureOf(view.project, view.case.image).catch(() => null);
  }

  /** @param {"panel" | "empty" | "starting"} shown */
  #showOnly(shown) {
    for (const id of ["panel", "empty", "starting"]) this.$(id).hidden = id !== shown;
  }

  /**
   * @param {View} view of a case that has just been opened
   * @param {string | null} picture
   * @param {Alert[]} news
   */
  show(view, picture, news) {
    if (this.updates.hasEndedAt(view)) return;
    this.picture = picture;
    takeSeconds();
    this.alerts.news = news;
    this.#showOnly("panel");
    this.draw(view, true);
    setTimeout(ask, SOON); // for the number of open cases
  }

  /** @param {"empty" | "starting"} [instead] what to show in place of the case */
  close(instead = "starting") {
    this.live = null;
    this.#showOnly(instead);
    this.examples.draw();
  }

  /**
   * @param {Alert[]} news
   * @param {NothingToRead} [forReader]
   */
  showEmpty(news, forReader) {
    this.updates.isBlind = Boolean(forReader);
    this.$("no-images").hidden = Boolean(forReader);
    this.$("no-cases").hidden = !forReader;
    setText(this.$("no-cases-title"), forReader?.title ?? "");
    setText(this.$("no-cases-text"), forReader?.text ?? "");
    this.navigator.example = null;
    this.close("empty");
    this.alerts.tell(...news);
  }

  /**
   * @param {View} view
   * @param {boolean} isNewCase
   */
  draw(view, isNewCase) {
    const { $ } = this;
    this.live = view;
    const hasNewSchema = view.schema && view.schema.key !== this.schema.key;
    if (view.schema && hasNewSchema) {
      this.schema = view.schema;
      $("panel").classList.toggle("class-only", !view.schema.concepts.length);
      const hasChecklists = view.schema.concepts.some(isInLongForm);
      $("panel").classList.toggle("checklists", hasChecklists);
      for (const part of [
        this.list,
        this.numbers,
        this.classCard,
        this.why,
        this.viewer.evidence,
      ]) {
        part.setSchema(view.schema);
      }
    }
    if (isNewCase || !view.saved) this.examples.draw(); // first, as the rest takes the room left
    if (isNewCase || hasNewSchema) this.instead.withdraw();
    else this.instead.draw();
    const keepInPlace = isNewCase || hasNewSchema ? null : this.#holdActiveRow();
    this.list.update(view, view.before, !keepInPlace);
    this.numbers.update(view, isNewCase);
    this.classCard.update(view);
    this.viewer.update(view, view.case.missing ? null : this.picture, isNewCase);
    this.why.update();
    this.similar.update();
    this.alerts.draw();
    setText($("name"), view.case.name);
    $("name").title = view.case.name;
    const summary = view.study ? briefing(view, view.study, this.schema) : view.summary;
    setText($("summary"), summary || howTo(view, this.schema));
    $("summary").classList.toggle("idle", !summary);
    setText($("concepts-note"), view.conceptsNote);
    const draft = this.actions.unconfirmed.findLast((action) => action.kind === "note")?.note;
    this.note.update(view, isNewCase, draft);
    this.status.update(view);
    keepInPlace?.();
  }

  /**
   * A long remark makes its row taller, and the row that was clicked must stay under the pointer.
   * Returns what scrolls it back to where it is now.
   */
  #holdActiveRow() {
    const list = this.$("concepts");
    const row = list.querySelector(".row.active:not(.checklist)");
    const top = () => row?.getBoundingClientRect().top ?? 0;
    const before = top();
    return () => {
      const shift = top() - before;
      if (shift) list.scrollTop += shift;
    };
  }

  /**
   * Start again: the project has changed, or its real examples have arrived.
   * @param {string} place
   */
  enter(place) {
    this.place = place;
    this.examples.loadedFor = "";
    this.updates.isBlind = null;
    this.updates.hasEnded = false;
    this.close();
    this.alerts.tell();
    this.navigator.start();
    this.examples.load(page.lineage);
  }
}

/** @param {import("../streamlit.js").ComponentArguments<{ expects: string, canDownload: boolean }>} args */
export function mount(args) {
  const panel = builtOnce(args, (root) => new Panel(root));
  const { expects, canDownload } = args.data;
  panel.$("expects").textContent = expects;
  panel.$("real-cells").hidden = !canDownload;
  panel.$("real-cells").onclick = () => args.setTriggerValue("download", true);
  const place = `${page.project} ${canDownload}`;
  if (panel.place !== place) panel.enter(place);
}
