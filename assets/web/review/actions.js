// What a person does to the open case.
//
// An action names the case that was on the screen when it was made, and goes through the outbox.
import { takeSeconds } from "../shared/clock.js";
import { outbox } from "../shared/outbox.js";
import { asked } from "../shared/parts.js";
import { noteWork, reviewer } from "../shared/reviewer.js";
import { valuesOnScreen } from "./accepting.js";
import { showEverybody } from "./everybody.js";
import { stillToAnswer, unanswered } from "./study.js";

/** @import { Action, Box, CaseRef, Deed, Details, Result, Study, View } from "../types.js" */

const NOTE_DELAY = 600; // ms after the last key. It is in the browser's storage at once.
const SLOW = 1500; // ms that moving on waits for the confirmation of a server that is away
const STUCK = 9000; // ms that it waits for one that says nothing
const CAN_BE_CARRIED_OVER = ["answer", "empty", "accept", "note", "flag"];

export class Actions {
  /** @param {import("./review-panel.js").Panel} panel */
  constructor(panel) {
    this.panel = panel;
    const { $, root } = panel;
    $("undo").onclick = () => this.#step("undo", "Undid");
    $("redo").onclick = () => this.#step("redo", "Redid");
    $("reset").onclick = () => this.act("reset");
    $("nothing").onclick = (event) => event.detail > 1 || this.#toggleEmpty();
    $("flag").onclick = () => this.#toggleFlag();
    // The second click of a double click would land on the next case, unseen.
    $("accept").onclick = (event) => event.detail > 1 || this.#accept();
    $("skip").onclick = (event) => event.detail > 1 || this.#thenMoveOn(this.act("skip"));
    $("everybody").onclick = () => showEverybody(panel);
    $("delete").onclick = () => this.#delete();
    document.addEventListener("visibilitychange", () => root.isConnected && this.saveTime());
  }

  /** This person's actions on the open case that the server has not confirmed. */
  get unconfirmed() {
    const { live } = this.panel;
    const own = outbox.items.filter(
      (item) => !live?.saved || [reviewer(), ""].includes(item.reviewer),
    );
    return own
      .map((item) => item.action)
      .filter(
        ({ project, cases }) => project === live?.project && cases[0].number === live.case.number,
      );
  }

  /**
   * @template {Deed["kind"]} Kind
   * @param {Kind} kind
   * @param {Details<Kind>} [details]
   */
  act(kind, details) {
    const { alerts, navigator } = this.panel;
    if (navigator.isMoving) return null;
    if (alerts.news.some((alert) => !alert.offer)) alerts.tell();
    return this.#add(/** @type {Deed} */ ({ kind, ...details }), 0);
  }

  /** @param {string} note */
  saveNote(note) {
    this.#add({ kind: "note", note }, NOTE_DELAY);
  }

  /** A study also counts the time after the last click, before a case is left unfinished. */
  saveTime() {
    const { live } = this.panel;
    const isReading = live?.study && !live.study.isFinished;
    if (isReading && live.reviewer === reviewer()) this.#add({ kind: "time" }, 0);
  }

  /**
   * @param {Deed} deed
   * @param {number} delay
   */
  #add(deed, delay) {
    const { kind } = deed;
    const { live, schema, alerts } = this.panel;
    if (!live) return null;
    const { number, image, box } = live.case;
    const { edition } = schema;
    /** @type {CaseRef} */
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
      if (error && !live.saved) alerts.tell({ kind: "error", text: error });
      if (live.study) return;
      if (!error && live.saved && CAN_BE_CARRIED_OVER.includes(kind)) noteWork(live.project, ref);
    });
    return saving;
  }

  get #openCase() {
    return this.panel.live?.case.number;
  }

  /**
   * @param {"undo" | "redo"} kind
   * @param {string} verb
   */
  async #step(kind, verb) {
    const shown = this.#openCase;
    const result = await this.act(kind);
    if (result?.what && this.#openCase === shown) {
      this.panel.alerts.tell({ kind: "notice", text: `${verb} ${result.what}.` });
    }
  }

  #toggleEmpty() {
    const { live } = this.panel;
    const last = this.unconfirmed.findLast(({ kind }) => kind === "empty" || kind === "answer");
    const isEmpty = last ? last.kind === "empty" && last.is_empty : live?.isEmpty;
    this.act("empty", { is_empty: !isEmpty, saw_model: Boolean(live?.model) });
  }

  #toggleFlag() {
    const { live } = this.panel;
    const last = this.unconfirmed.findLast(({ kind }) => kind === "flag" || kind === "resolve");
    const isFlagged = last ? last.kind === "flag" : live?.isFlagged;
    if (isFlagged) this.act("resolve", { people: [live?.reviewer || reviewer()] });
    else this.act("flag");
  }

  #accept() {
    const { live, navigator, schema } = this.panel;
    if (live?.study) return this.#finish(live, live.study);
    if (!live?.model) return navigator.isMoving || this.#thenMoveOn(Promise.resolve(null));
    const labels = valuesOnScreen(live, schema);
    return this.#thenMoveOn(this.act("accept", { labels, model_version: live.model.version }));
  }

  /**
   * @param {View} live
   * @param {Study} study
   */
  #finish(live, study) {
    const { alerts, list, navigator, schema } = this.panel;
    const open = this.unconfirmed.length ? [] : unanswered(study, schema);
    if (open.length) {
      alerts.tell({ kind: "warning", text: `${stillToAnswer(open)} “Can't tell” counts.` });
      return list.goTo(list.rows.find(({ name }) => name === open[0].name));
    }
    const again = () => navigator.openCase(live.case.number);
    return this.#thenMoveOn(this.act("finish"), study.reading < study.readings ? again : undefined);
  }

  /**
   * If the server is slow or away, the action waits in the outbox and the case stays open.
   * @param {Promise<Result | null> | null} saving
   * @param {() => unknown} [move]
   */
  async #thenMoveOn(saving, move = () => this.panel.navigator.goOn("unfinished")) {
    if (!saving) return;
    const { navigator } = this.panel;
    const shown = this.#openCase;
    navigator.setMoving(true); // holds clicks back from now on
    const began = performance.now();
    const timer = setInterval(() => {
      if (!outbox.problem && performance.now() - began < STUCK) return;
      clearInterval(timer);
      navigator.setMoving(false);
    }, SLOW);
    const result = await saving;
    clearInterval(timer);
    const isStillWanted = navigator.isMoving && this.#openCase === shown;
    if (isStillWanted && result?.outcome !== "refused") move();
    else if (isStillWanted) navigator.setMoving(false);
  }

  /** @param {Box} box */
  async addRegion(box) {
    const shown = this.#openCase;
    const [region] = (await this.act("region", { box }))?.done ?? [];
    if (region && this.#openCase === shown) this.panel.navigator.openCase(region);
  }

  async #delete() {
    const { $, live, navigator } = this.panel;
    if (!live) return;
    const { box, name, number } = live.case;
    $("confirm-title").textContent = `Delete ${box ? "this region of " : ""}${name} for good?`;
    const isSure = (await asked($.dialog("confirm"))) === "delete";
    if (!isSure || this.#openCase !== number) return;
    if ((await this.act("delete"))?.outcome !== "saved") return;
    const text = `${box ? "This region of " : ""}${name} and its answers were deleted.`;
    navigator.goOn("start", [{ kind: "notice", text }]);
  }
}
