// The Cases page: a project's cases as cards, a page at a time.

import { element, holding } from "../dom.js";
import { openInReview } from "../shared/address.js";
import { Changes } from "../shared/changes.js";
import { builtOnce, heard, pageWanted } from "../shared/connection.js";
import { download } from "../shared/downloads.js";
import { enlarge } from "../shared/enlarged.js";
import { listenForKeys } from "../shared/keyboard.js";
import { outbox } from "../shared/outbox.js";
import { asked, button, counted, needsDrawing, partsOf } from "../shared/parts.js";
import { nameChanged, reviewer } from "../shared/reviewer.js";
import { asServerError, call, page } from "../shared/server.js";
import { recall, remember, TAB } from "../shared/tab.js";
import { Tiles } from "../shared/tiles.js";
import { Bulk } from "./bulk.js";
import { drawCard } from "./card.js";
import { Filters, STATUSES } from "./filters.js";

/** @import { Exporting, Listing, Schema } from "../types.js" */

const DISPUTED = "reviewers differ";

export class Queue {
  /** @type {Listing | null} */
  listing = null;
  /** @type {Schema} */
  schema = { key: "", edition: 0, classes: [], classQuestion: null, concepts: [], numbers: [] };
  project = 0;
  #turn = 0;
  #wasUnreachable = false;

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    const $ = partsOf(root);
    this.$ = $;
    this.changes = new Changes($("news"));
    this.tiles = new Tiles($("cards"), "ticked", () => this.bulk.draw());
    this.bulk = new Bulk(this);
    this.filters = new Filters($, () => {
      this.tiles.deselect(); // nothing that is out of sight stays selected
      this.#turnTo(0);
    });
    $("previous-page").onclick = () => this.#turnTo(this.#page - 1);
    $("next-page").onclick = () => this.#turnTo(this.#page + 1);
    $("start").onclick = () => this.#startReviewing();
    $("export").onclick = () => this.#export();
    $("export-filtered").onchange = () => this.#describeExport();
    $("add-images").onclick = () => pageWanted.emit("data");
    this.#listenForKeys();
    outbox.answered.listen(root, () => outbox.items.length || this.load());
    nameChanged.listen(root, () => this.load());
    heard.listen(root, (state) => {
      const isStale = this.#wasUnreachable || state.revision !== this.listing?.revision;
      if (isStale || state.waiting) this.load();
    });
  }

  #listenForKeys() {
    const { root, tiles } = this;
    const largest = () => (this.listing?.forReader ? "card" : "region");
    listenForKeys(root, {
      move: ["Go to another case; with Shift, select on the way", (event) => tiles.move(event)],
      enlarge: ["Enlarge the image", () => enlarge(root, tiles.current?.ref, largest())],
      undo: ["Undo", () => this.changes.undo()],
      open: ["Open it in Review", () => tiles.current?.node.click()],
      deselect: ["Select none", () => tiles.deselect()],
    });
  }

  get #asking() {
    return { project: page.project, tab: TAB, reviewer: reviewer(), only: this.filters.only };
  }

  get #page() {
    return recall(`page.${page.project}`, 0);
  }

  /** @param {number} number */
  #turnTo(number) {
    remember(`page.${page.project}`, Math.max(0, number));
    this.root.setAttribute("aria-busy", "true");
    this.load();
  }

  /** @param {number} project */
  enter(project) {
    this.project = project;
    this.listing = null;
    this.$("listing").hidden = true;
    this.changes.forget();
    this.filters.enter();
    this.tiles.deselect();
    this.load();
  }

  async load() {
    const turn = ++this.#turn;
    const asking = { ...this.#asking, schema_key: this.schema.key, page: this.#page };
    const listing = await call("cards", asking).catch(asServerError);
    if (turn !== this.#turn) return;
    this.#wasUnreachable = listing instanceof Error && !listing.isFinal;
    if (listing instanceof Error) {
      if (listing.isFinal) this.changes.tell(listing.message); // the bar tells of an outage
    } else if (!listing.cards.length && this.#page > 0) {
      const last = Math.ceil(listing.matching / listing.pageSize) - 1;
      return this.#turnTo(Math.min(last, this.#page - 1));
    } else {
      this.#draw(listing);
    }
    this.root.setAttribute("aria-busy", "false");
  }

  /** @param {Listing} listing */
  #draw(listing) {
    const { $ } = this;
    const hasChanged = listing.revision !== this.listing?.revision;
    this.listing = listing;
    this.schema = listing.schema ?? this.schema;
    const isEmpty = listing.cases === 0;
    $("empty").hidden = !isEmpty;
    for (const id of ["listing", "start", "export", "help"]) $(id).hidden = isEmpty;
    this.root.classList.toggle("for-reader", Boolean(listing.forReader));
    $("no-cases-title").textContent = listing.forReader?.title ?? "";
    $("no-cases-text").textContent = listing.forReader?.text ?? "";
    $("start").textContent = this.#isAtDisputes ? "Settle the disputes" : "Start reviewing";
    const statuses = [...STATUSES, "finished"]
      .filter((name) => listing.counts.status[name])
      .map((name) => `${listing.counts.status[name].toLocaleString("en")} ${name}`);
    $("statuses").textContent = isEmpty
      ? ""
      : [counted(listing.cases, "case"), ...statuses].join(" · ");
    if (!listing.forReader) this.filters.draw(listing, this.schema, hasChanged);
    const first = this.#page * listing.pageSize;
    const range = `${(first + 1).toLocaleString("en")} to ${(first + listing.cards.length).toLocaleString("en")}`;
    $("place").textContent = listing.cards.length ? `${range} of ${this.#matching()}` : "";
    $.button("previous-page").disabled = this.#page === 0;
    $.button("next-page").disabled = first + listing.pageSize >= listing.matching;
    this.#drawCards(listing);
    this.bulk.draw();
  }

  get #isAtDisputes() {
    return this.filters.only.warning === DISPUTED && !this.listing?.forReader;
  }

  #matching() {
    return this.listing?.matching.toLocaleString("en");
  }

  /** @param {Listing} listing */
  #drawCards({ cards }) {
    if (!needsDrawing(this.$("cards"), cards)) return;
    const hasClasses = this.schema.classes.length > 0;
    const clear = button("Show all cases", () => this.$("clear-filters").click());
    const nothing = holding(element("p", "nothing", "No case matches these filters. "), clear);
    this.tiles.redraw(() =>
      cards.length ? cards.map((card) => drawCard(card, this.tiles, hasClasses)) : [nothing],
    );
  }

  async #startReviewing() {
    if (this.#isAtDisputes) return pageWanted.emit("adjudicate");
    const found = await call("first-unfinished", this.#asking).catch(asServerError);
    if (found instanceof Error) this.changes.tell(found.message);
    else if (found) openInReview(found);
    else if (this.listing?.forReader) this.changes.tell(`${this.listing.forReader.title}.`);
    else
      this.changes.tell(
        "No case under these filters is waiting for you. Click a card to open it anyway, or filter by “accepted” to give a second opinion.",
      );
  }

  #describeExport() {
    const isFiltered = this.$.input("export-filtered").checked;
    const whole = `The file will cover the whole project, ${counted(this.listing?.cases ?? 0, "case")}.`;
    this.$("export-scope").textContent = isFiltered
      ? "The file will leave out every other case."
      : whole;
  }

  async #export() {
    const { $, filters } = this;
    const { project, projectName } = page;
    $("export-filter").hidden = !filters.isNarrowed;
    $.input("export-filtered").checked = filters.isNarrowed;
    $("export-filtered-text").textContent =
      `Only the cases under the filters (${this.#matching()})`;
    this.#describeExport();
    const file_format = /** @type {Exporting["file_format"] | ""} */ (
      await asked($.dialog("exporting"))
    );
    if (!file_format) return;
    const layout = $.input("export-reviews").checked ? "reviews" : "labels";
    const only = $.input("export-filtered").checked ? filters.only : null;
    this.changes.tell("Preparing the file…");
    const name = `${projectName}-${layout}${only ? "-filtered" : ""}.${file_format}`;
    const { problem } = await download("export", { project, layout, file_format, only }, name);
    this.changes.tell(problem);
  }
}

/** @param {import("../streamlit.js").ComponentArguments<object>} args */
export function mount(args) {
  const queue = builtOnce(args, (root) => new Queue(root));
  if (queue.project !== page.project) queue.enter(page.project);
}
