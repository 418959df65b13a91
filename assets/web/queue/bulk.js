// The selection on the Queue page, and what can be done to all of it.
import { outbox } from "../shared/outbox.js";
import { asked, counted, optionsFor } from "../shared/parts.js";
import { asServerError, call, page } from "../shared/server.js";

/** @import { CaseRef, Deed, Result, Schema } from "../types.js" */

export class Bulk {
  /** @type {Map<number, CaseRef>} each as its card was when it was selected */
  selected = new Map();

  /** @param {import("./queue.js").Queue} queue */
  constructor(queue) {
    const { $ } = queue;
    this.queue = queue;
    $("select-page").onchange = () => {
      const refs = queue.listing?.cards.map(({ ref }) => ref) ?? [];
      this.select(refs, $.input("select-page").checked);
    };
    $("select-all").onclick = () => this.#selectAllOrNone();
    $("bulk-accept").onclick = () => this.#accept();
    $("bulk-relabel").onclick = () => this.#relabel();
    $("bulk-delete").onclick = () => this.#delete();
  }

  /**
   * @param {CaseRef[]} refs
   * @param {boolean} isSelected
   */
  select(refs, isSelected) {
    for (const ref of refs) {
      if (isSelected) this.selected.set(ref.number, ref);
      else this.selected.delete(ref.number);
    }
    this.draw();
  }

  clear() {
    this.selected.clear();
    this.draw();
  }

  async #selectAllOrNone() {
    if (this.selected.size) return this.clear();
    const { only } = this.queue.filters;
    const refs = await call("matching", { project: page.project, only }).catch(asServerError);
    if (refs instanceof Error) return this.queue.tell(refs.message);
    if (only === this.queue.filters.only) this.select(refs, true);
  }

  draw() {
    const { $, listing } = this.queue;
    const boxes = Array.from($("cards").querySelectorAll("input"));
    for (const box of boxes) box.checked = this.selected.has(Number(box.value));
    $.input("select-page").checked = boxes.length > 0 && boxes.every((box) => box.checked);
    const count = this.selected.size;
    $("selected").textContent = count ? `${count.toLocaleString("en")} selected` : "";
    $("select-all").textContent = count ? "Select none" : "Select all pages";
    $("select-all").hidden = !count && (listing?.matching ?? 0) <= boxes.length;
    for (const id of ["bulk-accept", "bulk-relabel", "bulk-delete"]) $.button(id).disabled = !count;
    $("bulk-accept").hidden = !page.lineage;
  }

  /**
   * Only an acceptance depends on what the cards showed.
   * @param {Deed} deed
   */
  async #send(deed) {
    const refs = Array.from(this.selected.values(), ({ number, image, stamp }) =>
      deed.kind === "bulk_accept" ? { number, image, stamp } : { number, image },
    );
    const project = page.project;
    this.clear();
    const saving = outbox.addInParts({ project, cases: refs, ...deed });
    this.queue.tell(`Saving ${counted(refs.length, "case")}…`);
    const results = await saving;
    return { results, undo: () => this.#undo(project, refs, results) };
  }

  /**
   * @param {number} project
   * @param {CaseRef[]} refs
   * @param {Result[]} results
   */
  async #undo(project, refs, results) {
    const images = new Map(refs.map(({ number, image }) => [number, image]));
    const sent = results
      .filter(({ done }) => done?.length)
      .map(({ key, done = [] }) => {
        const cases = done.map((number) => ({ number, image: images.get(number) ?? "" }));
        return outbox.add({ project, kind: "undo", cases, undoes: key });
      });
    this.queue.tell("Undoing…");
    this.#report("Undone on", { results: await Promise.all(sent) });
  }

  /**
   * @param {string} verb
   * @param {{ results: Result[], undo?: () => void }} sent
   */
  #report(verb, { results, undo }) {
    const done = results.reduce((sum, result) => sum + (result.done?.length ?? 0), 0);
    /** @type {Map<string, number>} */
    const left = new Map();
    for (const [reason, count] of results.flatMap((result) => Object.entries(result.left ?? {}))) {
      left.set(reason, (left.get(reason) ?? 0) + count);
    }
    const reasons = Array.from(left, ([reason, count]) => ` ${count} left alone: ${reason}`);
    this.queue.tell(
      `${verb} ${counted(done, "case")}.${reasons.join("")}`,
      done ? undo : undefined,
    );
  }

  async #accept() {
    this.#report(
      "Accepted in bulk, and recorded as such:",
      await this.#send({ kind: "bulk_accept" }),
    );
  }

  /** @param {Schema} schema as it was when the dialog opened */
  #offerValues(schema) {
    const { $ } = this.queue;
    const name = $.select("relabel-question").value;
    const values =
      schema.concepts.find((concept) => concept.name === name)?.values ?? schema.classes;
    $("relabel-value").replaceChildren(...optionsFor("Choose a value…", values));
  }

  async #relabel() {
    const { $, schema } = this.queue;
    const questions = schema.concepts.map(({ name, label }) => new Option(label, name));
    if (schema.classes.length) questions.unshift(new Option("Class", ""));
    $("relabel-question").replaceChildren(...questions);
    $("relabel-question").onchange = () => this.#offerValues(schema);
    this.#offerValues(schema);
    $("relabel-title").textContent = `Relabel ${counted(this.selected.size, "case")}`;
    if ((await asked($.dialog("relabelling"))) !== "relabel") return;
    const question = $.select("relabel-question").value;
    const value = $.select("relabel-value").value;
    const { edition } = schema;
    const saw_model = Boolean(page.lineage);
    /** @type {Deed} */
    const answer = { kind: "answer", question, value, edition, reason: "bulk", saw_model };
    this.#report("Relabelled", await this.#send(answer));
  }

  async #delete() {
    const { $ } = this.queue;
    $("delete-title").textContent = `Delete ${counted(this.selected.size, "case")} for good?`;
    if ((await asked($.dialog("deleting"))) !== "delete") return;
    const { results } = await this.#send({ kind: "delete" });
    this.#report("Deleted", { results });
  }
}
