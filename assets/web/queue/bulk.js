// The selection on the Cases page, and what can be done to all of it.
import { asked, counted, optionsFor } from "../shared/parts.js";
import { asServerError, call, page } from "../shared/server.js";

/** @import { CaseRef, Deed, Schema } from "../types.js" */

export class Bulk {
  /** @param {import("./queue.js").Queue} queue */
  constructor(queue) {
    const { $ } = queue;
    this.queue = queue;
    $("select-page").onchange = () => {
      const refs = queue.listing?.cards.map(({ ref }) => ref) ?? [];
      queue.tiles.select(refs, $.input("select-page").checked);
    };
    $("select-all").onclick = (event) => event.detail > 1 || this.#selectAllOrNone();
    $("bulk-accept").onclick = () =>
      this.#send({ kind: "bulk_accept" }, "Accepted in bulk, and recorded as such:");
    $("bulk-relabel").onclick = () => this.#relabel();
    $("bulk-assign").onclick = () => this.#assign();
    $("bulk-delete").onclick = () => this.#delete();
  }

  get selected() {
    return this.queue.tiles.selected;
  }

  async #selectAllOrNone() {
    if (this.selected.size) return this.queue.tiles.deselect();
    const { only } = this.queue.filters;
    const refs = await call("matching", { project: page.project, only }).catch(asServerError);
    if (refs instanceof Error) return this.queue.changes.tell(refs.message);
    if (only === this.queue.filters.only) this.queue.tiles.select(refs);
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
    for (const id of ["bulk-accept", "bulk-relabel", "bulk-assign", "bulk-delete"])
      $.button(id).disabled = !count;
    $("bulk-accept").hidden = !page.lineage;
  }

  /**
   * Only an acceptance depends on what the cards showed.
   * @param {Deed} deed
   * @param {string} done what to say once it is saved, before the number of cases
   */
  #send(deed, done) {
    const { tiles, changes } = this.queue;
    const cases = Array.from(this.selected.values(), ({ number, image, stamp }) =>
      deed.kind === "bulk_accept" ? { number, image, stamp } : { number, image },
    );
    tiles.deselect();
    changes.tell(`Saving ${counted(cases.length, "case")}…`);
    changes.send({ project: page.project, cases, ...deed }, (some) => `${done} ${some}.`);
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
    const questions = schema.concepts
      .filter(({ isOutcome }) => !isOutcome)
      .map(({ name, label }) => new Option(label, name));
    if (schema.classQuestion?.isOutcome === false) questions.unshift(new Option("Class", ""));
    $("relabel-question").replaceChildren(...questions);
    $("relabel-question").onchange = () => this.#offerValues(schema);
    this.#offerValues(schema);
    $("relabel-title").textContent = `Relabel ${counted(this.selected.size, "case")}`;
    if ((await asked($.dialog("relabelling"))) !== "relabel") return;
    const question = $.select("relabel-question").value;
    const value = $.select("relabel-value").value;
    const { edition } = schema;
    const saw_model = Boolean(page.lineage);
    this.#send(
      { kind: "answer", question, value, edition, reason: "bulk", saw_model },
      "Relabelled",
    );
  }

  async #assign() {
    const { $, changes, tiles } = this.queue;
    const { project } = page;
    const names = await call("assignees", { project }).catch(asServerError);
    if (names instanceof Error) return changes.tell(names.message);
    const cases = Array.from(this.selected.keys());
    const some = counted(cases.length, "case");
    $("assignee").replaceChildren(
      ...names.map((name) => new Option(name, name)),
      new Option("Nobody", ""),
    );
    $("assign-title").textContent = `Assign ${some} to`;
    if ((await asked($.dialog("assigning"))) !== "assign") return;
    const to = $.select("assignee").value || null;
    const failure = await call("assign", { project, cases, to }).catch(asServerError);
    if (!failure) tiles.deselect();
    changes.tell(failure ? failure.message : `Assigned ${some} to ${to ?? "nobody"}.`);
    this.queue.load();
  }

  async #delete() {
    const { $ } = this.queue;
    $("delete-title").textContent = `Delete ${counted(this.selected.size, "case")} for good?`;
    if ((await asked($.dialog("deleting"))) !== "delete") return;
    this.#send({ kind: "delete" }, "Deleted");
  }
}
