// What Count and Cases do to several cases at once: saving it, saying how it went, and undoing it.
import { outbox } from "./outbox.js";
import { button, counted } from "./parts.js";

/** @import { Action, Exact, Result } from "../types.js" */

export class Changes {
  /** @type {({ key: string, action: Action, done?: number[] }[] | (() => void))[]} the latest last */
  #undoable = [];

  /** @param {HTMLElement} news */
  constructor(news) {
    this.news = news;
  }

  forget() {
    this.#undoable = [];
    this.tell("");
  }

  /** @param {string} text empty to say nothing */
  tell(text, canUndo = false) {
    this.news.textContent = text;
    if (canUndo) this.news.append(button("Undo", (event) => event.detail > 1 || this.undo()));
    if (text) this.news.append(button("Close", () => this.tell("")));
  }

  /**
   * @template {Action} Given
   * @param {Given & Exact<Given, Action>} action
   * @param {(cases: string) => string} describe says what was done to, for example, "3 cases"
   */
  async send(action, describe) {
    const before = outbox.items.length;
    const saving = outbox.addInParts(action);
    const parts = outbox.items.slice(before).map(({ key, action }) => ({ key, action }));
    if (action.kind === "delete") this.#undoable = [];
    else this.#undoable.push(parts);
    const results = await saving;
    for (const [i, { done }] of results.entries()) Object.assign(parts[i], { done: done ?? [] });
    const isSaved = results.some(({ done }) => done?.length);
    if (!isSaved) this.#undoable = this.#undoable.filter((other) => other !== parts);
    this.#report(results, describe, this.#undoable.at(-1) === parts);
  }

  /**
   * For a change that is no step of a review, and so is undone by other actions.
   * @param {Action} action
   * @param {string} text says what was done
   * @param {(done: number[]) => Action[]} inverse
   * @returns {Promise<number[]>} the cases that it was done to
   */
  async sendWithInverse(action, text, inverse) {
    const saving = outbox.addInParts(action).then((all) => all.flatMap(({ done }) => done ?? []));
    const undo = async () => {
      const done = await saving;
      const sent = done.length ? inverse(done).map((each) => outbox.addInParts(each)) : [];
      const results = (await Promise.all(sent)).flat();
      this.tell(results.some(({ done }) => done?.length) ? "Undone." : "");
    };
    this.#undoable.push(undo);
    const done = await saving;
    if (!done.length) this.#undoable = this.#undoable.filter((other) => other !== undo);
    else if (this.#undoable.at(-1) === undo) this.tell(text, true);
    return done;
  }

  /** It does not wait until the change is saved, so that it too outlasts an outage and a reload. */
  async undo() {
    const parts = this.#undoable.pop();
    if (!parts) return this.tell("There is nothing to undo here.");
    if (typeof parts === "function") return parts();
    const sent = parts.flatMap(({ key, action, done }) => {
      const changed = action.cases.filter(({ number }) => done?.includes(number) ?? true);
      const cases = changed.map(({ number, image }) => ({ number, image }));
      const { project } = action;
      return cases.length ? outbox.add({ project, kind: "undo", cases, undoes: key }) : [];
    });
    this.tell("Undoing…");
    this.#report(await Promise.all(sent), (cases) => `Undone on ${cases}.`);
  }

  /**
   * @param {Result[]} results
   * @param {(cases: string) => string} describe
   */
  #report(results, describe, canUndo = false) {
    const done = results.reduce((sum, result) => sum + (result.done?.length ?? 0), 0);
    /** @type {Map<string, number>} */
    const left = new Map();
    for (const [reason, count] of results.flatMap((result) => Object.entries(result.left ?? {}))) {
      left.set(reason, (left.get(reason) ?? 0) + count);
    }
    const reasons = Array.from(left, ([reason, count]) => ` ${count} left alone: ${reason}`);
    this.tell(describe(counted(done, "case")) + reasons.join(""), canUndo);
  }
}
