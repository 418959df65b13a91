// A round as screens, and what a tab keeps of them through a reload.
import { recall, remember } from "../shared/tab.js";

/** @import { GridScreen, HiddenKind, Round, Screen } from "./types.js" */

const MOST_LEFT_OUT = 500;

/**
 * A grid is one screen. Otherwise each case is, with its questions.
 * @param {Round} round
 * @returns {Screen[]}
 */
export function screensOf({ kind, asks, questions, modelVersion }) {
  if (kind === "grid") {
    const [question] = questions.filter(({ name }) => name === asks[0].question);
    return [{ kind, question, modelVersion, asks, fixes: [], seconds: 0, sent: [] }];
  }
  const hidden = /** @type {HiddenKind} */ (kind);
  const numbers = [...new Set(asks.map(({ ref }) => ref.number))];
  const byCase = numbers.map((number) => asks.filter(({ ref }) => ref.number === number));
  return byCase.map((own, i) => ({
    kind: hidden,
    ref: own[0].ref,
    questions: questions.filter(({ name }) => own.some(({ question }) => question === name)),
    waiting: own.filter(({ isWaiting }) => isWaiting).map(({ question }) => question),
    given: [],
    place: `Image ${i + 1} of ${byCase.length} in this round`,
  }));
}

/** What one person has under way in one project. */
export class Kept {
  /**
   * @param {number} project
   * @param {string} reviewer
   */
  constructor(project, reviewer) {
    this.project = project;
    this.reviewer = reviewer;
  }

  /** @param {string} what */
  #name(what) {
    return `label.${what}.${this.project}.${this.reviewer}`;
  }

  /** @returns {GridScreen[]} those with fixes that are not confirmed yet */
  get grids() {
    return recall(this.#name("grids"), []);
  }

  set grids(grids) {
    remember(this.#name("grids"), grids);
  }

  /** @returns {number | null} the id of the question that they chose; null leaves it to the model */
  get picked() {
    return recall(this.#name("picked-id"), null);
  }

  set picked(question) {
    remember(this.#name("picked-id"), question);
  }

  /** @returns {number | null} the id of the value that they want to find more of */
  get sought() {
    return recall(this.#name("sought-id"), null);
  }

  set sought(value) {
    remember(this.#name("sought-id"), value);
  }

  /** @returns {number} by how many steps a grid's images are magnified */
  get closer() {
    return recall(this.#name("closer"), 0);
  }

  set closer(steps) {
    remember(this.#name("closer"), steps);
  }

  /** @returns {[number, number][]} each a case's number and a question's id */
  get leftOut() {
    return recall(this.#name("left-out-ids"), []);
  }

  set leftOut(pairs) {
    remember(this.#name("left-out-ids"), pairs.slice(-MOST_LEFT_OUT));
  }
}
