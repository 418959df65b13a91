// Which patient or slide is being counted, and which one images go to.
import { ofPatient } from "../shared/choosing.js";
import { outbox } from "../shared/outbox.js";
import { counted, needsDrawing } from "../shared/parts.js";
import { asServerError, call, page } from "../shared/server.js";
import { recall, remember } from "../shared/tab.js";
import { uploader, withoutClutter } from "../shared/uploader.js";
import { askForText, spelledAs } from "./naming.js";

/** @import { CaseRef, CountView as Count } from "../types.js" */

const TABLE = /\.(csv|tsv|xlsx?|jsonl?)$/i;
const ZIP = /\.zip$/i;

export class Groups {
  /** @type {Map<string, number> | null} the cases in each; those in none are under "" */
  #sizes = null;
  #isAdding = false;
  #hasTurnedAway = false; // from the images that are still being added
  #named = ""; // for the images that this tab added last

  /** @param {import("./count.js").CountPage} owner */
  constructor(owner) {
    this.owner = owner;
    const { $ } = owner;
    $("group").onchange = () => {
      this.#isAdding = false;
      this.#hasTurnedAway = uploader.items.length > 0;
      this.#turnTo(JSON.parse($.select("group").value));
      $("group").blur(); // gives the keys back to the shortcuts
    };
    for (const id of ["new-group", "first-group"]) $(id).onclick = () => this.#start();
    $("name-group").onclick = () => this.#name();
    uploader.changed.listen(owner.root, () => {
      this.#isAdding ||= uploader.items.length > 0 && !this.#hasTurnedAway;
      if (!uploader.items.length) this.#hasTurnedAway = false;
    });
    ofPatient.take = (chosen) => {
      const images = withoutClutter(chosen).filter(({ name }) => !TABLE.test(name));
      if (!owner.root.isConnected || !images.length) return false;
      this.#add(
        chosen,
        images.map(({ name }) => name),
      );
      return true;
    };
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
    const target = this.#named ? spelledAs(this.#named, names) : before && grown;
    if (this.#isAdding && typeof target === "string") wanted = target;
    else if (!this.#remembered || (wanted !== null && !sizes.has(wanted)))
      wanted = names[0] ?? null;
    this.#isAdding &&= uploader.items.length > 0;
    const isRight = wanted === this.chosen;
    if (isRight) this.#draw(sizes);
    else this.#turnTo(wanted);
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

  /** With those whose first image is still on its way. */
  get #names() {
    const coming = uploader.items.filter(({ file }) => file.project === page.project);
    const names = [...(this.#sizes?.keys() ?? []), ...coming.map(({ file }) => file.group ?? "")];
    return [...new Set(names)].filter(Boolean);
  }

  async #start() {
    const { $ } = this.owner;
    const options = { taken: this.#names };
    const { text } = await askForText(
      $,
      "Name the patient or slide",
      "Choose its images…",
      options,
    );
    if (!text) return;
    const input = $.input("group-files");
    input.onchange = () => {
      const files = Array.from(input.files ?? []);
      this.#send(
        files.map((content) => ({ name: content.name, content })),
        text,
      );
      input.value = ""; // so that the same file can be chosen again
    };
    input.click();
  }

  /**
   * @param {import("../shared/choosing.js").Chosen[]} chosen
   * @param {string[]} paths of the images and ZIPs among them
   */
  async #add(chosen, paths) {
    const folders = new Set(paths.map((path) => path.split("/").slice(0, -1).join("/")));
    const mayBeSeveral = folders.size > 1 || paths.some((path) => ZIP.test(path));
    const start = mayBeSeveral ? "" : [...folders][0];
    const which = paths.length > 1 ? `these ${counted(paths.length, "file")}` : paths[0];
    const title = `Name the patient or slide of ${which}`;
    const options = { start, taken: this.#names, offersFolders: mayBeSeveral };
    const { text, isByFolder } = await askForText(this.owner.$, title, "Add", options);
    if (text || isByFolder) this.#send(chosen, text);
    else this.owner.changes.tell("Nothing was added.");
  }

  /**
   * @param {import("../shared/choosing.js").Chosen[]} chosen
   * @param {string} name empty to go by their folders
   */
  #send(chosen, name) {
    this.#named = name;
    this.#hasTurnedAway = false;
    uploader.addMany(chosen, name || undefined);
  }

  async #name() {
    const { project } = page;
    const { $, changes } = this.owner;
    const group = this.chosen;
    if (uploader.items.length) return changes.tell("Wait until every image has been added.");
    const options = { start: group ?? "", taken: this.#names.filter((name) => name !== group) };
    const { text: value } = await askForText($, "Name the patient or slide", "Save", options);
    if (!value || value === group) return;
    const refs = await call("count-members", { project, group }).catch(asServerError);
    if (refs instanceof Error) return changes.tell(refs.message);
    outbox.addInParts({ project, kind: "group", cases: refs, value });
    this.#turnTo(value);
  }

  /** @param {{ ref: CaseRef, name: string, group: string | null }[]} cells whose images are to move */
  async moveImages(cells) {
    const images = [...new Map(cells.map((cell) => [cell.ref.image, cell])).values()];
    if (!images.length) return;
    const which = images.length > 1 ? counted(images.length, "image") : images[0].name;
    const title = `Move ${which} to which patient or slide?`;
    const { text } = await askForText(this.owner.$, title, "Move", { offered: this.#names });
    if (!text) return;
    /**
     * @param {typeof images} some
     * @param {string | null} value
     */
    const moving = (some, value) => {
      const cases = some.map(({ ref: { number, image } }) => ({ number, image }));
      return /** @type {const} */ ({ project, kind: "group", cases, value, with_image: true });
    };
    const { project } = page;
    const back = () => images.map((image) => moving([image], image.group));
    this.owner.view.deselect();
    this.owner.changes.sendWithInverse(moving(images, text), `Moved ${which} to “${text}”.`, back);
  }
}
