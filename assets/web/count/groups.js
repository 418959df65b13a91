// Which patient or slide is being counted, starting a new one, and naming loose images.
import { outbox } from "../shared/outbox.js";
import { needsDrawing } from "../shared/parts.js";
import { asServerError, call, page } from "../shared/server.js";
import { recall, remember } from "../shared/tab.js";
import { uploader } from "../shared/uploader.js";

/** @import { CountView as Count } from "../types.js" */

export class Groups {
  /** @type {Map<string, number> | null} the cases in each; those in none are under "" */
  #sizes = null;
  #isAdding = false;
  /** @type {Set<string>} the groups that there were when this tab began to add */
  #earlier = new Set();

  /** @param {import("./count.js").CountPage} owner */
  constructor(owner) {
    this.owner = owner;
    const { $ } = owner;
    $("group").onchange = () => {
      this.#isAdding = false;
      this.#turnTo(JSON.parse($.select("group").value));
      $("group").blur(); // gives the keys back to the shortcuts
    };
    for (const id of ["new-group", "first-group"]) $(id).onclick = () => this.#start();
    $("name-group").onclick = () => this.#name();
    uploader.changed.listen(owner.root, () => {
      if (!this.#isAdding) this.#earlier = new Set(this.#sizes?.keys());
      this.#isAdding ||= uploader.items.length > 0;
    });
  }

  /** @returns {string | null} empty for the cases in none, and null for all */
  get chosen() {
    return this.#remembered?.name ?? null;
  }

  /** @returns {{ name: string | null } | null} */
  get #remembered() {
    return recall(`group.${page.project}`, null);
  }

  forget() {
    this.#sizes = null;
  }

  /** @param {string | null} name */
  #turnTo(name) {
    remember(`group.${page.project}`, { name });
    this.owner.startAfresh();
  }

  /**
   * It turns to where this tab's new images went. Returns whether the count is of the right group.
   * @param {Count} count
   */
  follow({ groups, ungrouped }) {
    const before = this.#sizes;
    const sizes = new Map(ungrouped ? [...groups, ["", ungrouped]] : groups);
    this.#sizes = sizes;
    const names = [...sizes.keys()];
    const grown = names.find((name) => (sizes.get(name) ?? 0) > (before?.get(name) ?? 0));
    let wanted = this.chosen;
    if (this.#isAdding && before && grown !== undefined) wanted = grown;
    else if (!this.#remembered || (wanted !== null && !sizes.has(wanted)))
      wanted = names[0] ?? null;
    const hasJoined = this.#isAdding && grown && this.#earlier.has(grown);
    this.#isAdding &&= uploader.items.length > 0;
    const isRight = wanted === this.chosen;
    if (isRight) this.#draw(sizes);
    else this.#turnTo(wanted);
    if (hasJoined)
      this.owner.changes.tell(`The new images are counted with the earlier ones of “${grown}”.`);
    return isRight;
  }

  /** @param {Map<string, number>} sizes */
  #draw(sizes) {
    const { $ } = this.owner;
    const options = Array.from(sizes, ([name, size]) => {
      return new Option(`${name || "Not named"} (${size})`, JSON.stringify(name));
    });
    if (sizes.size > 1 || this.chosen === null) options.push(new Option("All together", "null"));
    if (needsDrawing($("group"), [[...sizes], options.length]))
      $("group").replaceChildren(...options);
    $.select("group").value = JSON.stringify(this.chosen);
    $("name-group").hidden = this.chosen === null;
    $("name-group").textContent = this.chosen ? "Rename…" : "Name these…";
  }

  async #start() {
    let name = await this.owner.ask("Name the patient or slide", "Choose its images…");
    if (name && this.#sizes?.has(name)) {
      const taken = `“${name}” has images already. Add to those, or give another name`;
      name = await this.owner.ask(taken, "Choose its images…", name);
    }
    if (!name) return;
    const input = this.owner.$.input("group-files");
    input.onchange = () => {
      const files = Array.from(input.files ?? []);
      uploader.addMany(files.map((content) => ({ name: `${name}/${content.name}`, content })));
      input.value = ""; // so that the same file can be chosen again
    };
    input.click();
  }

  async #name() {
    const { project } = page;
    const group = this.chosen;
    const value = await this.owner.ask("Name the patient or slide", "Save", group ?? "");
    if (!value || value === group) return;
    if (this.#sizes?.has(value))
      return this.owner.changes.tell(`There is already one named “${value}”.`);
    const refs = await call("count-members", { project, group }).catch(asServerError);
    if (refs instanceof Error) return this.owner.changes.tell(refs.message);
    outbox.addInParts({ project, kind: "group", cases: refs, value });
    this.#turnTo(value);
  }
}
