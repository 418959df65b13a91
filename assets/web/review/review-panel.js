// The Review page: one case, drawn from the server's view of it, and what a person does to it.
//
// An action names the case that was on the screen when it was made, and goes through the outbox.
import { ConceptList } from "../concepts.js";
import { element, holding, setPressed } from "../dom.js";
import { listenForKeys } from "../keys.js";
import { single } from "../shared/choosing.js";
import { takeSeconds } from "../shared/clock.js";
import { ask, builtOnce, heard } from "../shared/connection.js";
import { openDialog } from "../shared/dialogs.js";
import { download } from "../shared/downloads.js";
import { showGuide } from "../shared/guide.js";
import { outbox } from "../shared/outbox.js";
import { asked, button, partsOf, setText } from "../shared/parts.js";
import { pictureOf } from "../shared/pictures.js";
import { nameChanged, noteWork, reviewer } from "../shared/reviewer.js";
import { asServerError, call, page, ServerError } from "../shared/server.js";
import { recall, remember, TAB } from "../shared/tab.js";
import { uploader } from "../shared/uploader.js";
import { valuesOnScreen } from "./accepting.js";
import { Alerts } from "./alerts.js";
import { ClassCard } from "./class-card.js";
import { InsteadOffer } from "./instead.js";
import { Navigator } from "./navigator.js";
import { Note } from "./note.js";
import { ScanViewer } from "./scan-viewer.js";
import { briefing, finishLabel, readerProgress, stillToAnswer, unanswered } from "./study.js";
import { WhyThisClass } from "./why.js";

/** @import { Action, Box, Deed, Details, ProjectState, Result, Schema, View, Viewer } from "../types.js" */
/** @import { Alert } from "./alerts.js" */

const NOTE_DELAY = 600; // ms after the last key. It is in the browser's storage at once.
const INSTANT = 200; // ms
const SLOW = 1500; // ms that moving on waits for the confirmation of a server that is away
const STUCK = 9000; // ms that it waits for one that says nothing
const CAN_BE_CARRIED_OVER = ["answer", "accept", "note", "flag"];

/**
 * @param {View} view
 * @param {Schema} schema
 */
function howTo({ model }, { concepts }) {
  if (!concepts.length) return "Choose the class. The keys 1 to 9 do so too.";
  if (concepts.some(({ tick }) => tick)) {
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
  /** @type {View | null} */
  live = null;
  /** @type {Schema} */
  schema = { key: "", edition: 0, classes: [], classQuestion: null, concepts: [] };
  /** The project and the model that the examples were fetched for. */
  #examplesOf = "";
  /** @type {string | null} */
  #picture = null;
  /** @type {boolean | null} whether a study blinds this person, as last heard */
  #isBlind = null;
  #revision = -1;
  /** Which run of the server was last heard from. */
  #run = "";
  #statusTimer = 0;
  place = "";

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    this.$ = partsOf(root);
    this.alerts = new Alerts(this);
    this.navigator = new Navigator(this);
    this.viewer = new ScanViewer(this);
    this.list = new ConceptList(this);
    this.instead = new InsteadOffer(this);
    this.classCard = new ClassCard(this);
    this.why = new WhyThisClass(this);
    this.note = new Note(this, (note) => this.#add({ kind: "note", note }, NOTE_DELAY));
    this.#wireButtons();
    listenForKeys(this);
    outbox.viewWanted = () => (root.isConnected ? this.atCase() : null);
    outbox.answered.listen(root, (view) =>
      view && this.#isOpen(view) ? this.#redraw(view) : this.refresh(),
    );
    outbox.changed.listen(root, () => this.drawStatus());
    nameChanged.listen(root, () => {
      if (this.#isInStudy) this.#startAfresh();
      else this.refresh();
      ask(); // a study may blind the new name
    });
    document.addEventListener("visibilitychange", () => root.isConnected && this.saveTime());
    heard.listen(root, (state) => this.#hear(state));
    uploader.finished.listen(root, ({ added }) => {
      if (added && this.live?.project !== page.project) this.navigator.goOn("start");
    });
    single.take = (file) => {
      if (root.isConnected) this.navigator.upload(file);
      return root.isConnected;
    };
  }

  #wireButtons() {
    const { $, navigator } = this;
    $("undo").onclick = () => this.#step("undo", "Undid");
    $("redo").onclick = () => this.#step("redo", "Redid");
    $("reset").onclick = () => this.act("reset");
    $("flag").onclick = () => this.#toggleFlag();
    // The second click of a double click would land on the next case, unseen.
    $("accept").onclick = (event) => event.detail > 1 || this.#accept();
    $("skip").onclick = (event) => event.detail > 1 || this.#thenMoveOn(this.act("skip"));
    $("next").onclick = () => navigator.isMoving || navigator.goOn("next");
    $("back").onclick = () => navigator.isMoving || navigator.goBack();
    $("json").onclick = () => this.#download("json");
    $("pdf").onclick = () => this.#download("pdf");
    $("png").onclick = () => this.#download("png");
    $("delete").onclick = () => this.#delete();
    $("help").onclick = () => openDialog($.dialog("keys"));
    $.input("gradient").checked = recall("gradient", false);
    $("gradient").onchange = () => {
      remember("gradient", $.input("gradient").checked);
      this.refresh();
    };
  }

  /** @param {string} [question] by default the active concept, or else the class */
  explain(question = this.list.active?.name ?? "") {
    const { edition } = this.schema;
    if (this.live) showGuide(this.root, this.live.project, { name: question, edition });
  }

  get #isInStudy() {
    return Boolean(this.live ? this.live.study : this.#isBlind);
  }

  /** For another person, or because a study has begun or ended: their cases are others. */
  #startAfresh() {
    this.live = null;
    this.$("panel").hidden = true;
    remember(`visited.${page.project}`, []);
    this.navigator.goOn("start");
  }

  /** A study also counts the time after the last click, before a case is left unfinished. */
  saveTime() {
    const study = this.live?.study;
    if (study && !study.isFinished && this.live?.reviewer === reviewer())
      this.#add({ kind: "time" }, 0);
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

  /** This person's actions on the open case that the server has not confirmed. */
  get #unconfirmed() {
    const { live } = this;
    const own = outbox.items.filter(
      (item) => !live?.saved || [reviewer(), ""].includes(item.reviewer),
    );
    return own
      .map((item) => item.action)
      .filter(
        ({ project, cases }) => project === live?.project && cases[0].number === live.case.number,
      );
  }

  /** The same, as the list of concepts reads them. */
  get pending() {
    return this.#unconfirmed.map((action) => {
      if (action.kind === "release") return { action: action.kind, concept: action.question };
      if (action.kind !== "answer") return { action: action.kind };
      const { question: concept, value } = action;
      return { action: value === null ? "cant_tell" : "answer", concept, value };
    });
  }

  /**
   * An answer from the list of concepts or from the class card.
   * @param {"answer" | "cant_tell" | "release"} kind
   * @param {{ concept: string, value?: string }} details
   */
  send(kind, { concept, value }) {
    this.instead.withdraw();
    if (kind === "release") return this.act("release", { question: concept });
    return this.act("answer", {
      question: concept,
      value: value ?? null,
      saw_model: Boolean(this.live?.model),
      model_version: this.live?.model?.version ?? "",
      reason: concept === this.live?.question ? "model" : "own",
    });
  }

  /**
   * @template {Deed["kind"]} Kind
   * @param {Kind} kind
   * @param {Details<Kind>} [details]
   */
  act(kind, details) {
    if (this.navigator.isMoving) return null;
    if (this.alerts.news.some((alert) => !alert.offer)) this.alerts.tell();
    return this.#add(/** @type {Deed} */ ({ kind, ...details }), 0);
  }

  /**
   * @param {Deed} deed
   * @param {number} delay
   */
  #add(deed, delay) {
    const { kind } = deed;
    const { live } = this;
    if (!live) return null;
    const { number, image, box } = live.case;
    const { edition } = this.schema;
    const ref = { number, image: image.slice(0, 16), whole: !box, box };
    /** @type {Action} */
    const action = { project: live.project, cases: [ref], edition, ...deed };
    if (kind !== "note") action.seconds = takeSeconds(); // a later draft may take a note's place
    if (live.study) {
      action.reading = live.study.reading;
      action.saw_model = Boolean(live.model);
    }
    const saving = outbox.add(action, { about: live.case.name, isPractice: !live.saved, delay });
    saving.then(({ error }) => {
      if (error && !live.saved) this.alerts.tell({ kind: "error", text: error });
      if (live.study) return;
      if (!error && live.saved && CAN_BE_CARRIED_OVER.includes(kind)) noteWork(live.project, ref);
    });
    return saving;
  }

  /**
   * @param {"undo" | "redo"} kind
   * @param {string} verb
   */
  async #step(kind, verb) {
    const shown = this.live?.case;
    const result = await this.act(kind);
    if (result?.what && this.live?.case.number === shown?.number) {
      this.alerts.tell({ kind: "notice", text: `${verb} ${result.what}.` });
    }
  }

  #toggleFlag() {
    const { live } = this;
    const last = this.#unconfirmed.findLast(({ kind }) => kind === "flag" || kind === "resolve");
    const isFlagged = last ? last.kind === "flag" : live?.isFlagged;
    if (isFlagged) this.act("resolve", { people: [live?.reviewer || reviewer()] });
    else this.act("flag");
  }

  #accept() {
    const { live } = this;
    if (live?.study) return this.#finish(live, live.study);
    if (!live?.model) return this.navigator.isMoving || this.#thenMoveOn(Promise.resolve(null));
    const labels = valuesOnScreen(live, this.schema);
    return this.#thenMoveOn(this.act("accept", { labels, model_version: live.model.version }));
  }

  /**
   * @param {View} live
   * @param {import("../types.js").Study} study
   */
  #finish(live, study) {
    const open = this.#unconfirmed.length ? [] : unanswered(live, this.schema);
    if (open.length) {
      this.alerts.tell({ kind: "warning", text: `${stillToAnswer(open)} “Can't tell” counts.` });
      return this.list.goTo(this.list.rows.find(({ name }) => name === open[0].name));
    }
    const again = () => this.navigator.openCase(live.case.number);
    return this.#thenMoveOn(this.act("finish"), study.reading < study.readings ? again : undefined);
  }

  /**
   * If the server is slow or away, the action waits in the outbox and the case stays open.
   * @param {Promise<Result | null> | null} saving
   * @param {() => unknown} [move]
   */
  async #thenMoveOn(saving, move = () => this.navigator.goOn("unfinished")) {
    if (!saving) return;
    const shown = this.live?.case.number;
    this.navigator.setMoving(true); // holds clicks back from now on
    const began = performance.now();
    const timer = setInterval(() => {
      if (!outbox.problem && performance.now() - began < STUCK) return;
      clearInterval(timer);
      this.navigator.setMoving(false);
    }, SLOW);
    const result = await saving;
    clearInterval(timer);
    const isStillWanted = this.navigator.isMoving && this.live?.case.number === shown;
    if (isStillWanted && result?.outcome !== "refused") move();
    else if (isStillWanted) this.navigator.setMoving(false);
  }

  /** @param {Box} box */
  async addRegion(box) {
    const shown = this.live?.case.number;
    const [region] = (await this.act("region", { box }))?.done ?? [];
    if (region && this.live?.case.number === shown) this.navigator.openCase(region);
  }

  async #delete() {
    const shown = this.live?.case;
    if (!shown) return;
    const what = shown.box ? `This region of ${shown.name}` : shown.name;
    this.$("confirm-title").textContent =
      `Delete ${shown.box ? "this region of " : ""}${shown.name} for good?`;
    const isSure = (await asked(this.$.dialog("confirm"))) === "delete";
    if (!isSure || this.live?.case.number !== shown.number) return;
    if ((await this.act("delete"))?.outcome !== "saved") return;
    this.navigator.goOn("start", [
      { kind: "notice", text: `${what} and its answers were deleted.` },
    ]);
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

  /** @param {ProjectState} state */
  #hear(state) {
    const { live, navigator } = this;
    if (navigator.isMoving || navigator.isUploading) return;
    this.drawExamples(state.model?.lineage ?? "");
    if (this.#hearOfStudy(state)) return;
    const hasNewModel =
      (state.model?.lineage ?? "") !== (live?.model?.lineage ?? "") &&
      !live?.problem &&
      !live?.study;
    // Values must not change by themselves just before somebody accepts them.
    const isRefitted =
      state.model?.lineage.startsWith("learned") && state.model.version !== live?.model?.version;
    if (live?.model && isRefitted) return;
    if (!live) {
      if (state.cases && !this.$("empty").hidden && !this.alerts.news.length)
        navigator.goOn("start");
    } else if (navigator.example !== null) {
      if (hasNewModel) navigator.goOn("start");
      else if (state.run !== this.#run) this.refresh();
    } else if (hasNewModel || state.revision !== live.revision || live.problem) {
      if (!outbox.items.length) this.refresh();
    }
    this.#run = state.run;
  }

  /**
   * Returns whether that is all there is to do.
   * @param {ProjectState} state
   */
  #hearOfStudy({ isBlind, revision }) {
    const hasNewRole = isBlind !== this.#isInStudy && (this.live || this.#isBlind !== null);
    const hasNoCase = isBlind && !this.live;
    const mayHaveOne = hasNoCase && revision !== this.#revision;
    this.#isBlind = isBlind;
    this.#revision = revision;
    if (hasNewRole) this.#startAfresh();
    else if (mayHaveOne) this.navigator.goOn("start");
    return hasNewRole || hasNoCase;
  }

  /** Catch up with what has been done to the open case elsewhere. */
  async refresh() {
    const { live, navigator } = this;
    const atCase = this.atCase();
    if (!live || !atCase || navigator.isMoving) return;
    if (this.#unconfirmed.some(({ kind }) => kind === "delete")) return;
    const found = await call("view", atCase).catch(asServerError);
    if (this.live?.case.number !== live.case.number || navigator.isMoving) return;
    if (!(found instanceof ServerError)) {
      if (!this.#picture) this.#picture = await this.pictureFor(found);
      this.#redraw(found);
    } else if (found.isGone && navigator.example !== null) {
      navigator.restartPractice();
    } else if (found.isGone && live.study) {
      this.#startAfresh();
    } else if (found.isGone) {
      this.alerts.tell({ kind: "error", text: `${live.case.name} has been deleted.` });
    }
  }

  /** @param {View} view */
  pictureFor(view) {
    if (view.case.missing) return Promise.resolve(null);
    return pictureOf(view.project, view.case.image).catch(() => null);
  }

  /** @param {View} view */
  #isOpen(view) {
    return this.live?.project === view.project && this.live.case.number === view.case.number;
  }

  /** @param {View} view of the open case, unless it has been overtaken */
  #redraw(view) {
    const { live } = this;
    const isOwn = !view.saved || view.reviewer === reviewer();
    if (!live || !this.#isOpen(view) || !isOwn || view.revision < live.revision) return;
    const [was, now] = [live.model, view.model];
    if (was?.lineage !== now?.lineage && !live.problem && !view.problem && !view.study) {
      const change = now ? `now uses the model “${now.name}”` : "has no model now";
      this.alerts.news = [
        { kind: "notice", text: `This project ${change}. No answer has changed.` },
      ];
    }
    this.#draw(view, false);
  }

  /**
   * @param {View} view of a case that has just been opened
   * @param {string | null} picture
   * @param {Alert[]} news
   */
  show(view, picture, news) {
    this.#picture = picture;
    takeSeconds();
    this.alerts.news = news;
    this.$("panel").hidden = false;
    this.$("empty").hidden = true;
    this.$("starting").hidden = true;
    this.#draw(view, true);
    for (const [i, example] of Array.from(this.$("examples").children).entries()) {
      const count = this.$("examples").children.length;
      example.setAttribute("aria-current", String(i === (this.navigator.example ?? -1) % count));
    }
  }

  /**
   * @param {Alert[]} news
   * @param {import("../types.js").NothingToRead} [forReader]
   */
  showEmpty(news, forReader) {
    this.#isBlind = Boolean(forReader);
    this.$("no-images").hidden = Boolean(forReader);
    this.$("no-cases").hidden = !forReader;
    setText(this.$("no-cases-title"), forReader?.title ?? "");
    setText(this.$("no-cases-text"), forReader?.text ?? "");
    this.live = null;
    this.navigator.example = null;
    this.$("panel").hidden = true;
    this.$("empty").hidden = false;
    this.$("starting").hidden = true;
    this.alerts.tell(...news);
  }

  /**
   * @param {View} view
   * @param {boolean} isNewCase
   */
  #draw(view, isNewCase) {
    const { $ } = this;
    this.live = view;
    const hasNewSchema = view.schema && view.schema.key !== this.schema.key;
    if (view.schema && hasNewSchema) {
      this.schema = view.schema;
      $("panel").classList.toggle("class-only", !view.schema.concepts.length);
      const hasChecklists = view.schema.concepts.some(({ tick }) => tick);
      $("panel").classList.toggle("checklists", hasChecklists);
      for (const part of [this.list, this.classCard, this.why, this.viewer.evidence]) {
        part.setSchema(view.schema);
      }
    }
    if (isNewCase || hasNewSchema) this.instead.withdraw();
    else this.instead.draw();
    this.list.update(view, view.before, isNewCase || Boolean(hasNewSchema));
    this.classCard.update(view);
    this.viewer.update(view, view.case.missing ? null : this.#picture, isNewCase);
    this.why.update();
    this.alerts.draw();
    setText($("name"), view.case.name);
    $("name").title = view.case.name;
    const summary = view.study ? briefing(view, view.study, this.schema) : view.summary;
    setText($("summary"), summary || howTo(view, this.schema));
    $("summary").classList.toggle("idle", !summary);
    setText($("concepts-note"), view.conceptsNote);
    const draft = this.#unconfirmed.findLast((action) => action.kind === "note")?.note;
    this.note.update(view, isNewCase, draft);
    this.#drawButtons(view);
    this.drawStatus();
  }

  /** @param {View} view */
  #drawButtons(view) {
    const { $ } = this;
    $.button("undo").title = view.undo ? `Undo ${view.undo}` : "";
    $.button("redo").title = view.redo ? `Redo ${view.redo}` : "";
    $.button("redo").disabled = !view.redo;
    $.button("reset").disabled = !view.hasAnswers;
    $.button("accept").disabled = Boolean((view.model || view.study) && !this.#picture);
    const onward = view.model ? "Accept" : "Next open case";
    setText($("accept"), view.study ? finishLabel(view.study) : onward);
    for (const id of ["skip", "json", "pdf"]) $(id).toggleAttribute("hidden", Boolean(view.study));
    const hasGuessedTick = this.schema.concepts.some(
      (c) => c.tick && Object.hasOwn(view.cautions, c.name),
    );
    $("guessed").toggleAttribute("hidden", !hasGuessedTick);
    $("by-doubt").toggleAttribute("hidden", !view.model);
    $("delete").toggleAttribute("hidden", !view.saved || Boolean(view.study));
    setPressed($("flag"), view.isFlagged);
  }

  /**
   * Drawing "saving…" for the instant that a click takes would hold up its result. A note says so
   * at once, since it is not sent at once.
   */
  #isAboutToBeConfirmed() {
    clearTimeout(this.#statusTimer);
    const { items, problem } = outbox;
    const isOneClick = items.length === 1 && items[0].action.kind !== "note";
    const isOneUpload = !items.length && this.navigator.isUploading;
    const began = isOneClick ? items[0].madeAt : this.navigator.uploadBegan;
    if (problem || !(isOneClick || isOneUpload) || Date.now() - began >= INSTANT) return false;
    this.#statusTimer = setTimeout(() => this.drawStatus(), INSTANT);
    if (isOneClick) this.$.button("undo").disabled = false;
    return true;
  }

  drawStatus() {
    const { $, live, navigator } = this;
    const isBusy = outbox.items.length > 0 || navigator.isMoving || navigator.isUploading;
    this.root.setAttribute("aria-busy", String(isBusy));
    this.root.classList.toggle("moving", navigator.isMoving);
    if (!live || this.#isAboutToBeConfirmed()) return;
    let kept = live.hasSaid || live.skipped ? "saved" : "";
    if (!live.saved) kept = "practice, not saved";
    else if (outbox.items.length) kept = outbox.problem ? "not saved yet" : "saving…";
    const parts = [
      navigator.isUploading && "adding an image…",
      live.case.group,
      live.case.split && (live.case.split === "train" ? "trained on" : "held out"),
      live.acceptance ?? (live.skipped && "skipped"),
      kept,
      live.study
        ? readerProgress(live.study)
        : live.saved && `${live.open?.toLocaleString("en")} open`,
    ];
    setText($("status"), parts.filter(Boolean).join(" · "));
    $("status").classList.toggle("problem", Boolean(outbox.problem));
    $.button("back").disabled = !navigator.visited.length;
    $.button("undo").disabled = !live.undo && !this.#unconfirmed.length;
    if (outbox.problem || $("concepts").querySelector(".waiting")) this.list.markWaiting();
  }

  /** @param {string} lineage */
  async drawExamples(lineage) {
    const wanted = `${page.project} ${lineage}`;
    if (wanted === this.#examplesOf) return;
    this.#examplesOf = wanted;
    const examples = await call("examples", { project: page.project }).catch(asServerError);
    if (wanted !== this.#examplesOf || examples instanceof Error) return;
    const buttons = examples.map(({ name, thumbnail }, i) => {
      const attributes = {
        title: `${name}, for practice`,
        "aria-current": i === this.navigator.example,
      };
      const node = button("", () => this.navigator.openExample(i), "", attributes);
      return holding(node, element("img", "", "", { src: thumbnail, alt: name }));
    });
    this.$("examples").replaceChildren(...buttons);
  }

  /**
   * Start again: the project has changed, or its examples have arrived.
   * @param {string} place
   */
  enter(place) {
    this.place = place;
    this.live = null;
    this.#examplesOf = "";
    this.#isBlind = null;
    this.$("panel").hidden = true;
    this.$("empty").hidden = true;
    this.$("starting").hidden = false;
    this.alerts.tell();
    this.navigator.start();
    this.drawExamples(page.lineage);
  }
}

/** @param {import("../streamlit.js").ComponentArguments<{ expects: string, hasExamples: boolean }>} args */
export function mount(args) {
  const panel = builtOnce(args, (root) => new Panel(root));
  panel.$("expects").textContent = args.data.expects;
  const place = `${page.project} ${args.data.hasExamples}`;
  if (panel.place !== place) panel.enter(place);
}
