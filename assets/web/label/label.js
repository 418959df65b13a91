// The Label page: goes from round to round, and from screen to screen within a round.
import { builtOnce, heard, pageWanted } from "../shared/connection.js";
import { enlarge } from "../shared/enlarged.js";
import { showGuide } from "../shared/guide.js";
import { listenForKeys, takeFocus } from "../shared/keyboard.js";
import { outbox } from "../shared/outbox.js";
import { needsDrawing, partsOf, setText } from "../shared/parts.js";
import { loadPicture, ofCase } from "../shared/pictures.js";
import { nameChanged, nameNeeded, noteWork, reviewer } from "../shared/reviewer.js";
import { asServerError, call, page, ServerError } from "../shared/server.js";
import { Tiles } from "../shared/tiles.js";
import { Grid } from "./grid.js";
import { noticeFor } from "./idle.js";
import { roomIn, SIDE } from "./layout.js";
import { followProgress } from "./progress.js";
import { Kept, screensOf } from "./screens.js";
import { Single } from "./single.js";

/** @import { Action, CaseRef, Exact, ProjectState, Without } from "../types.js" */
/** @import { GridScreen, IdleKind, Question, Round, Screen } from "./types.js" */

const PRELOADED = 3; // screens
const REMEMBERED = 50; // screens that one can go back through
const AWAY = "Your answers are kept in this browser. Labelling goes on once they are saved.";

export class Labelling {
  /** @type {Single | Grid | null} null between rounds */
  view = null;
  kept = new Kept(0, "");
  /** @type {Screen[]} the one that is shown, and those after it */
  #ahead = [];
  /** @type {Screen[]} */
  #behind = [];
  /** @type {Question[]} */
  #questions = [];
  /** @type {{ project: number, reviewer: string, cases?: number[] }[]} before the next round */
  #toGiveBack = [];
  /** @type {"outbox" | "server" | "news" | null} what the next round is waiting for */
  #awaited = null;
  #turn = 0;
  #idleRevision = -1;
  #readyTimer = 0;
  #hasAskedForName = false;
  #lastQuestion = 0;

  /** @param {HTMLElement} root */
  constructor(root) {
    const $ = partsOf(root);
    this.root = root;
    this.$ = $;
    $("back").onclick = (event) => event.detail > 1 || this.#goBack();
    this.tiles = new Tiles($("tiles"), "one", () => this.#grid?.draw());
    $("nothing").onclick = (event) => event.detail > 1 || this.view?.markEmpty();
    $("open-guide").onclick = () => this.#showGuide();
    // Its open list takes the keys. So one that arrives here means that it was closed unchanged.
    $("picker").onkeyup = (event) => ["Escape", "Enter"].includes(event.key) && $("picker").blur();
    $("picker").onchange = () => this.pick(JSON.parse($.select("picker").value));
    for (const id of ["stage", "large"]) $(id).onclick = () => this.enlarge();
    outbox.changed.listen(root, () => this.#awaited === "outbox" && this.#askForRound());
    nameChanged.listen(root, () => this.enter());
    heard.listen(root, (state) => this.#hear(state));
    this.#listenForKeys();
    followProgress($, (questions) => this.#hearQuestions(questions));
  }

  get #grid() {
    return this.view instanceof Grid ? this.view : null;
  }

  #listenForKeys() {
    const picker = this.$.select("picker");
    const openPicker = () => {
      picker.focus();
      if (!picker.hidden) picker.showPicker?.();
    };
    /** @type {import("../shared/keyboard.js").Commands} */
    const commands = {
      value: ["Give that answer, for the image that is shown or outlined"],
      cantTell: ["Can't tell"],
      measure: ["For a number: use the ruler, or take the mask's"],
      nothing: ["Nothing to describe on this image", () => this.view?.markEmpty()],
      move: ["Go to another image, or another question", (event) => this.view?.move(event)],
      enlarge: ["Enlarge the image", () => this.enlarge()],
      confirm: ["Confirm what is on the screen", () => this.view?.confirm()],
      leaveOut: ["Leave the outlined image out, or take it in again", () => this.#grid?.fix({})],
      undo: ["Go back", () => this.#goBack()],
      magnify: ["Magnify the middle of every image", () => this.#grid?.magnify(1)],
      guide: ["The question's definition and examples", () => this.#showGuide()],
      question: ["Choose which question to answer", openPicker],
      progress: ["See the progress", () => pageWanted.emit("progress")],
    };
    listenForKeys(this.root, commands, (event) => this.view?.chooser.press(event));
  }

  /** On arriving, and when the project or the person has changed. */
  enter() {
    const { project, reviewer: earlier } = this.kept;
    if (earlier) this.#toGiveBack.push({ project, reviewer: earlier });
    this.kept = new Kept(page.project, reviewer());
    this.#takeSoughtFromAddress();
    this.#ahead = [];
    this.#behind = [];
    this.#close();
    this.#reveal(null);
    this.#askForRound();
  }

  /** Progress sends people here with a value to find more of. A reload must not start that again. */
  #takeSoughtFromAddress() {
    const url = new URL(location.href);
    if (!url.searchParams.has("find") || !this.kept.reviewer) return;
    this.kept.sought = Number(url.searchParams.get("find")) || null;
    this.#toGiveBack.push({ project: this.kept.project, reviewer: this.kept.reviewer });
    url.searchParams.delete("find");
    history.replaceState(history.state, "", url);
  }

  /** The value that this person is looking for, in words; undefined if there is none. */
  get sought() {
    const { sought } = this.kept;
    const question = this.#questions.find(({ valueIds }) => valueIds.includes(sought ?? 0));
    return (
      question && `${question.label}: ${question.values[question.valueIds.indexOf(sought ?? 0)]}`
    );
  }

  /**
   * The server must have every answer first, or it would ask the same again.
   * @returns {Promise<void>}
   */
  async #askForRound() {
    const turn = ++this.#turn;
    this.#awaited = outbox.items.length ? "outbox" : "server";
    if (this.#awaited === "outbox") return this.tell(outbox.problem ? AWAY : undefined);
    if (this.$("news").textContent === AWAY) this.tell("");
    const round = await this.#fetchRound().catch(asServerError);
    if (turn !== this.#turn || !this.root.isConnected) return;
    this.#awaited = "news";
    this.root.dataset.kind = round instanceof ServerError ? "failed" : round.kind;
    if (round instanceof ServerError) {
      const text = `${round.message} This page keeps trying.`;
      return this.#showNotice({ title: "The next questions have not come", text });
    }
    this.#hearQuestions(round.questions);
    // Fixes from before a reload come first, on the very screen that they were made on.
    this.#ahead = this.kept.grids;
    if (!this.#ahead.length) this.#ahead = round.asks.length ? screensOf(round) : [];
    if (this.#ahead.length) return this.#showNext();
    this.#showNotice(noticeFor(this, /** @type {IdleKind} */ (round.kind)));
    if (round.kind === "no name" && !this.#hasAskedForName) {
      this.#hasAskedForName = true;
      nameNeeded.emit();
    }
  }

  /** @param {ProjectState} state */
  #hear(state) {
    if (this.#awaited !== "news") return;
    // What others hold comes free with time alone. Otherwise only a change can bring questions.
    if (this.root.dataset.kind === "done" && state.revision === this.#idleRevision) return;
    this.#idleRevision = state.revision;
    this.#askForRound();
  }

  /** @returns {Promise<Round>} */
  async #fetchRound() {
    for (const held of [...this.#toGiveBack]) {
      await call("give-back", held).catch((error) => {
        if (!asServerError(error).isFinal) throw error;
      });
      this.#toGiveBack = this.#toGiveBack.filter((other) => other !== held);
    }
    const { project, reviewer, picked, sought, leftOut } = this.kept;
    const size = roomIn(this.root);
    return call("round", {
      project,
      reviewer,
      question: picked,
      value: sought,
      size,
      left_out: leftOut,
    });
  }

  /**
   * They count from the next screen on.
   * @param {Question[]} questions
   */
  #hearQuestions(questions) {
    const picker = this.$.select("picker");
    this.#questions = questions;
    if (!this.sought) this.kept.sought = null;
    if (needsDrawing(picker, [questions, this.sought])) {
      const options = questions.map(({ id, label }) => new Option(label, String(id)));
      if (this.sought) options.unshift(new Option(`Find ${this.sought}`, "0"));
      picker.replaceChildren(new Option("All questions", "null"), ...options);
    }
    this.kept.picked = this.#askedAs(this.kept.picked)?.id ?? null;
    if (!picker.matches(":focus"))
      picker.value = JSON.stringify(this.sought ? 0 : this.kept.picked);
  }

  /**
   * The question that now stands for this one; undefined if it is no longer asked.
   * @param {number | null} id
   */
  #askedAs(id) {
    return this.#questions.find(({ ids }) => id !== null && ids.includes(id));
  }

  /**
   * Those of a screen's questions that are still asked. Where the screen holds values, they keep
   * the wording that goes with those.
   * @param {Screen} screen
   */
  #stillAsked(screen) {
    const own = screen.kind === "grid" ? [screen.question] : screen.questions;
    if (screen.kind === "grid" || screen.given.length) {
      return own.filter(({ id }) => this.#askedAs(id));
    }
    return this.#questions.filter(({ ids }) => own.some(({ id }) => ids.includes(id)));
  }

  #showNext() {
    const { $ } = this;
    this.#close();
    this.#ahead = this.#ahead.filter((screen) => this.#stillAsked(screen).length);
    this.keep();
    const [screen] = this.#ahead;
    if (!screen) {
      setText($("why"), "Choosing the next questions…");
      return this.#askForRound();
    }
    this.#turn++;
    this.#awaited = null;
    if (screen.kind !== "grid") screen.questions = this.#stillAsked(screen);
    this.#reveal(screen.kind === "grid" ? "grid" : "single");
    const view = screen.kind === "grid" ? new Grid(this, screen) : new Single(this, screen);
    this.view = view;
    this.root.dataset.kind = screen.kind;
    setText($("title"), view.title);
    setText($("why"), view.why);
    this.drawBack();
    takeFocus(this.#grid ? (this.tiles.current?.node ?? this.root) : this.root);
    for (const next of this.#ahead.slice(1, 1 + PRELOADED)) {
      if (next.kind === "grid") continue;
      loadPicture(ofCase("region", next.ref, SIDE.single)).catch(asServerError);
    }
  }

  /** What was shown stays until something replaces it, but can't be acted on. */
  #close() {
    this.view?.close();
    this.view = null;
    clearTimeout(this.#readyTimer);
    this.root.setAttribute("aria-busy", "true");
    for (const id of ["single", "grid"]) this.$(id).inert = true;
    this.drawBack();
  }

  /** @param {"single" | "grid" | "empty" | null} part */
  #reveal(part) {
    const { $ } = this;
    for (const id of ["single", "grid", "empty"]) {
      $(id).hidden = id !== part;
      $(id).inert = false;
    }
    for (const id of ["open-guide", "nothing"]) $(id).hidden = part !== "single" && part !== "grid";
    $("picker").hidden = !this.#questions.length || !this.kept.reviewer;
    for (const id of ["title", "why"]) setText($(id), "");
  }

  /** @param {import("./idle.js").Notice} notice */
  #showNotice({ title, text, button }) {
    const { $ } = this;
    this.#reveal("empty");
    setText($("empty-title"), title);
    setText($("empty-text"), text);
    setText($("way-on"), button?.[0] ?? "");
    $("way-on").onclick = button?.[1] ?? null;
    $("way-on").hidden = !button;
    this.root.setAttribute("aria-busy", "false");
  }

  /** @param {number} delay in ms, after which the screen takes answers */
  readyIn(delay) {
    this.#readyTimer = setTimeout(() => this.root.setAttribute("aria-busy", "false"), delay + 20);
  }

  /**
   * Someone in a rhythm must notice that the question has changed.
   * @param {HTMLElement} node
   * @param {Question} question
   */
  drawEyeTo(node, { id }) {
    const background = "color-mix(in srgb, var(--amber) 40%, transparent)";
    if (id !== this.#lastQuestion) node.animate([{ background, offset: 0 }], 900);
    this.#lastQuestion = id;
  }

  drawBack() {
    this.$.button("back").disabled = !this.view?.canGoBack && !this.#behind.length;
  }

  /** @param {string} [text] empty to say nothing; without it, what was said stays */
  tell(text) {
    if (text !== undefined) setText(this.$("news"), text);
  }

  /**
   * @template {Without<Action, "project">} Given
   * @param {Given & Exact<Given, Action>} action
   * @returns {string} its key
   */
  send(action) {
    const { project } = this.kept;
    const about = action.cases.length === 1 ? `Case ${action.cases[0].number}` : "";
    for (const ref of action.cases) noteWork(project, ref);
    /** @type {Action} */
    const whole = { ...action, project };
    outbox.add(whole, { about }).then(({ left = {} }) => {
      for (const [reason, count] of Object.entries(left)) {
        outbox.refused.emit(`${reason} That was not saved, on ${count} of the images.`);
      }
    });
    return outbox.items[outbox.items.length - 1].key;
  }

  /** Fixes that are not confirmed yet survive a reload. */
  keep() {
    this.kept.grids = this.#ahead.flatMap((screen) =>
      screen.kind === "grid" && screen.fixes.length ? screen : [],
    );
  }

  /** The screen has been answered. */
  finish() {
    this.#behind = [...this.#behind, this.#ahead[0]].slice(-REMEMBERED);
    this.passOver();
  }

  passOver() {
    this.#ahead.shift();
    this.tell("");
    this.#showNext();
  }

  #goBack() {
    if (this.view?.canGoBack) return this.view.goBack();
    const screen = this.#behind.pop();
    if (!screen) return;
    this.tell("");
    if (screen.kind === "grid") this.#takeBack(screen);
    this.#ahead.unshift(screen);
    this.#showNext();
  }

  /** @param {GridScreen} screen */
  #takeBack(screen) {
    for (const { key, cases } of screen.sent) this.send({ kind: "undo", cases, undoes: key });
    screen.sent = [];
    // A later grid may hold an image that was left out here. The server sends what is still open.
    this.#ahead = this.#ahead.filter((next) => next.kind !== "grid" || next.fixes.length);
    const cases = new Set(screen.asks.map(({ ref }) => ref.number));
    this.kept.leftOut = this.kept.leftOut.filter(
      ([number, question]) => question !== screen.question.id || !cases.has(number),
    );
    this.tell("Your answers on this screen are taken back. Confirm it again to save them.");
  }

  /**
   * They go to other people, and this tab is not asked them again.
   * @param {CaseRef[]} refs
   * @param {number} question its id
   */
  leaveOut(refs, question) {
    if (!refs.length) return;
    const { project, reviewer, leftOut } = this.kept;
    const cases = refs.map(({ number }) => number);
    for (const number of cases) leftOut.push([number, question]);
    this.kept.leftOut = leftOut;
    this.#toGiveBack.push({ project, reviewer, cases });
  }

  /** @param {number | null} question its id; null leaves it to the model */
  pick(question) {
    const { project, reviewer } = this.kept;
    this.kept.picked = question;
    this.kept.sought = null;
    this.#toGiveBack.push({ project, reviewer });
    this.#ahead = this.#ahead.filter((screen) => screen.kind === "grid" && screen.fixes.length);
    this.$("picker").blur();
    if (this.#ahead.length && this.#ahead[0] === this.view?.screen) {
      return this.tell(
        "Your choice comes next. First confirm this screen, which has your corrections.",
      );
    }
    this.tell("");
    this.#showNext();
  }

  #showGuide() {
    if (this.view) showGuide(this.root, page.project, this.view.question);
  }

  enlarge() {
    enlarge(this.root, this.view?.ref);
  }
}

/** @param {import("../streamlit.js").ComponentArguments<object>} args */
export function mount(args) {
  const labelling = builtOnce(args, (root) => new Labelling(root));
  if (labelling.kept.project !== page.project) labelling.enter();
}
