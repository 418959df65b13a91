// Actions wait here, and in the browser's storage, until the server has confirmed them.
//
// Each has a key, so it may be sent any number of times. A tab sends its own in order, and takes
// over those that a closed or reloaded tab has left.
import { nameNeeded, reviewer } from "./reviewer.js";
import { asServerError, call, page } from "./server.js";
import { Signal } from "./signal.js";
import { newKey, TAB } from "./tab.js";

/** @import { Action, AtCase, Exact, Result, View } from "../types.js" */

/**
 * @typedef {object} Stored
 * @property {string} key
 * @property {Action} action
 * @property {string} reviewer empty while the name is being asked for
 * @property {string} about the case's name, for a message if it is refused
 * @property {string} tab
 * @property {number} madeAt
 *
 * @typedef {object} Progress
 * @property {boolean} [isSent]
 * @property {boolean} [isAdopted]
 * @property {boolean} [isPractice]
 * @property {boolean} [isUnkept] the browser's storage had no room for it
 * @property {number} [failures] how often the server met an error that it did not expect
 * @property {(result: Result) => void} [settle]
 *
 * @typedef {Stored & Progress} Item
 */

const PREFIX = "ecbm.action.";
const RETRY = 1000; // ms
const ABANDONED = 5000; // ms after which another tab's action is taken over
const PATIENCE = 120_000; // ms after which an unanswered request is sent again
const MOST_FAILURES = 5; // then it is given up, so that it does not hold up the rest for ever
const FLUSH_POLL = 25; // ms
const CASES_PER_REQUEST = 100;

class Outbox {
  /** @type {Item[]} */
  items = [];
  /** Why they can't be saved just now. */
  problem = "";
  changed = new Signal();
  /** @type {Signal<View | null>} with the view that `viewWanted` asked for */
  answered = new Signal();
  /** @type {Signal<string>} */
  refused = new Signal();
  /** @type {() => AtCase | null} */
  viewWanted = () => null;
  #isSending = false;
  #timer = 0;
  /** @type {Map<number, number>} when an action on each case was last confirmed */
  #confirmedAt = new Map();

  /**
   * If so, a view of the case that was asked for at that time may lack the action.
   * @param {number} number
   * @param {number} time as `performance.now` gives it
   */
  hasConfirmedSince(number, time) {
    return (this.#confirmedAt.get(number) ?? -1) > time;
  }

  /**
   * @template {Action} Given
   * @param {Given & Exact<Given, Action>} action
   * @param {{ about?: string, isPractice?: boolean, delay?: number }} [options]
   * @returns {Promise<Result>}
   */
  add(action, { about = "", isPractice = false, delay = 0 } = {}) {
    const name = isPractice ? "practice" : reviewer();
    /** @type {Item} */
    const item = { key: newKey(), action, reviewer: name, about, tab: TAB, madeAt: Date.now() };
    item.isPractice = isPractice;
    if (!isPractice) this.#store(item);
    if (action.kind === "note") this.#dropDraftBefore(item);
    this.items.push(item);
    /** @type {Promise<Result>} */
    const result = new Promise((resolve) => {
      item.settle = resolve;
    });
    if (delay) this.#sendIn(delay);
    else this.send();
    this.changed.emit();
    return result;
  }

  /** @param {Action} action on any number of cases */
  addInParts(action) {
    const parts = [];
    for (let start = 0; start < action.cases.length; start += CASES_PER_REQUEST) {
      const cases = action.cases.slice(start, start + CASES_PER_REQUEST);
      parts.push(this.add({ ...action, cases }));
    }
    return Promise.all(parts);
  }

  /** @param {Item} item */
  #store(item) {
    const { key, action, reviewer, about, tab, madeAt } = item;
    try {
      const stored = { key, action, reviewer, about, tab, madeAt };
      localStorage.setItem(PREFIX + key, JSON.stringify(stored));
    } catch {
      item.isUnkept = true; // it is still sent, and the browser asks before the tab is closed
    }
  }

  /** @param {Item} item */
  #remove(item) {
    this.items = this.items.filter((other) => other !== item);
    localStorage.removeItem(PREFIX + item.key);
  }

  /**
   * Each keystroke replaces the note's last draft, unless that has been sent.
   * @param {Item} note
   */
  #dropDraftBefore(note) {
    const last = this.items.at(-1);
    /** @param {Item} item */
    const place = ({ action, reviewer }) =>
      JSON.stringify([action.kind, action.project, action.cases, reviewer]);
    if (last && !last.isSent && place(last) === place(note)) this.#remove(last);
  }

  /** Take over this tab's actions from before a reload, and those of tabs that have gone quiet. */
  adopt() {
    const own = new Set(this.items.map(({ key }) => PREFIX + key));
    const names = Object.keys(localStorage).filter((n) => n.startsWith(PREFIX) && !own.has(n));
    for (const name of names) {
      /** @type {Stored | null} */
      const stored = JSON.parse(localStorage.getItem(name) ?? "null");
      if (!stored || (page.identity && stored.reviewer !== page.identity)) continue;
      // Only the tab that made a nameless action knows who was sitting at it.
      const isAbandoned = stored.reviewer && Date.now() - stored.madeAt > ABANDONED;
      if (stored.tab === TAB || isAbandoned) this.items.push({ ...stored, isAdopted: true });
    }
    if (this.items.length === own.size) return;
    this.items.sort((a, b) => (a.key < b.key ? -1 : 1));
    this.changed.emit();
    this.send();
  }

  /** Once the name has been asked for: save what was waiting under it, or drop it if none came. */
  nameWaiting() {
    for (const item of this.items.filter((each) => !each.reviewer)) {
      item.reviewer = reviewer();
      if (item.reviewer) this.#store(item);
      else this.#settle(item, { outcome: "refused", key: item.key, error: "No name was given." });
    }
    this.changed.emit();
    this.send();
  }

  /** @param {number} delay */
  #sendIn(delay) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.send(), delay);
  }

  #nextBatch() {
    const isGone = (/** @type {Item} */ item) =>
      item.isAdopted && localStorage.getItem(PREFIX + item.key) === null;
    this.items = this.items.filter((item) => !isGone(item));
    const batch = [];
    let cases = 0;
    for (const item of this.items) {
      if (!item.reviewer || cases >= CASES_PER_REQUEST) break;
      batch.push(item);
      cases += item.action.cases.length;
    }
    return batch;
  }

  async send() {
    clearTimeout(this.#timer);
    if (this.#isSending) return;
    const batch = this.#nextBatch();
    if (!batch.length) {
      if (this.items.length) nameNeeded.emit();
      else this.problem = "";
      this.changed.emit();
      return;
    }
    this.#isSending = true;
    try {
      await this.#exchange(batch);
    } catch (error) {
      this.problem = asServerError(error).message;
    } finally {
      this.#isSending = false;
    }
    this.changed.emit();
    if (this.problem) this.#sendIn(RETRY);
    else if (this.items.length) this.send();
  }

  /** Sends all that waits. Resolves to true once it is settled, and to false if saving fails. */
  async flush() {
    this.send();
    while (this.items.length && (this.#isSending || !this.problem)) {
      await new Promise((resolve) => setTimeout(resolve, FLUSH_POLL));
    }
    return !this.items.length;
  }

  /** @param {Item[]} batch */
  async #exchange(batch) {
    const actions = batch.map((item) => {
      item.isSent = true;
      const waited = Math.max(0, Date.now() - item.madeAt) / 1000;
      return { ...item.action, key: item.key, reviewer: item.reviewer, waited };
    });
    const fields = { actions, tab: TAB, then_view: this.viewWanted() };
    const reply = await call("actions", fields, AbortSignal.timeout(PATIENCE));
    this.problem = "";
    for (const [i, result] of reply.results.entries()) {
      const item = batch[i];
      if (result.isUnexpected) item.failures = (item.failures ?? 0) + 1;
      const outcome = item.failures === MOST_FAILURES ? "refused" : result.outcome;
      if (outcome === "retry") this.problem = result.error ?? "";
      else this.#settle(item, { ...result, outcome, key: item.key });
    }
    this.answered.emit(reply.view);
  }

  /**
   * @param {Item} item
   * @param {Result} result
   */
  #settle(item, result) {
    this.#remove(item);
    for (const { number } of item.action.cases) this.#confirmedAt.set(number, performance.now());
    if (result.outcome === "refused" && !item.isPractice) {
      const where = item.about ? `${item.about}: ` : "";
      const { action } = item;
      const text = (action.kind === "note" || action.kind === "adjudicate") && action.note;
      const note = text ? ` Your note was: “${text}”` : "";
      this.refused.emit(`${where}${result.error} That was not saved.${note}`);
    }
    item.settle?.(result);
  }
}

export const outbox = new Outbox();
