// The Queue page: a project's cases as cards, a page at a time.

import { element } from "../dom.js";
import { openInReview } from "../shared/address.js";
import { builtOnce, heard, pageWanted } from "../shared/connection.js";
import { download } from "../shared/downloads.js";
import { outbox } from "../shared/outbox.js";
import { asked, button, counted, needsDrawing, optionsFor, partsOf } from "../shared/parts.js";
import { nameChanged, reviewer } from "../shared/reviewer.js";
import { asServerError, call, page } from "../shared/server.js";
import { recall, remember, TAB } from "../shared/tab.js";
import { uploader } from "../shared/uploader.js";
import { Bulk } from "./bulk.js";
import { drawCard } from "./card.js";
import { Filters, STATUSES } from "./filters.js";

/** @import { Exporting, Listing, Schema } from "../types.js" */

const DISPUTED = "reviewers differ";

export class Queue {
  /** @type {Listing | null} */
  listing = null;
  /** @type {Schema} */
  schema = { key: "", edition: 0, classes: [], classQuestion: null, concepts: [] };
  project = 0;
  #turn = 0;

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    const $ = partsOf(root);
    this.$ = $;
    this.bulk = new Bulk(this);
    this.filters = new Filters($, () => {
      this.bulk.clear(); // nothing that is out of sight stays selected
      this.#turnTo(0);
    });
    $("previous-page").onclick = () => this.#turnTo(this.#page - 1);
    $("next-page").onclick = () => this.#turnTo(this.#page + 1);
    $("start").onclick = () => this.#startReviewing();
    $("export").onclick = () => this.#export();
    $("export-filtered").onchange = () => this.#describeExport();
    $("server-folder").onchange = () => {
      uploader.addFolder($.select("server-folder").value);
      $.select("server-folder").value = "";
    };
    outbox.answered.listen(root, () => outbox.items.length || this.load());
    nameChanged.listen(root, () => this.load());
    heard.listen(root, (state) => {
      if (state.revision !== this.listing?.revision || state.waiting) this.load();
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
    this.$("news").replaceChildren();
    this.filters.enter();
    this.bulk.clear();
    this.load();
  }

  /** @param {string[]} folders */
  offerFolders(folders) {
    const select = this.$.select("server-folder");
    if (select.length === folders.length + 1) return;
    select.replaceChildren(...optionsFor("Add a folder from the server…", folders));
    select.hidden = !folders.length;
  }

  async load() {
    const turn = ++this.#turn;
    const asking = { ...this.#asking, schema_key: this.schema.key, page: this.#page };
    const listing = await call("cards", asking).catch(asServerError);
    if (turn !== this.#turn) return;
    if (listing instanceof Error) {
      this.tell(listing.message);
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
    for (const id of ["listing", "start", "export"]) $(id).hidden = isEmpty;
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
    const nodes = cards.map((card) =>
      drawCard(card, {
        hasClasses: this.schema.classes.length > 0,
        open: () => openInReview(card.ref.number),
        select: (isSelected) => this.bulk.select([card.ref], isSelected),
      }),
    );
    const nothing = element("p", "small", "No case matches these filters.");
    this.$("cards").replaceChildren(...(nodes.length ? nodes : [nothing]));
  }

  async #startReviewing() {
    if (this.#isAtDisputes) return pageWanted.emit("adjudicate");
    const found = await call("first-unfinished", this.#asking).catch(asServerError);
    if (found instanceof Error) this.tell(found.message);
    else if (found) openInReview(found);
    else if (this.listing?.forReader) this.tell(`${this.listing.forReader.title}.`);
    else
      this.tell(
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
    this.tell("Preparing the file…");
    const name = `${projectName}-${layout}${only ? "-filtered" : ""}.${file_format}`;
    const { problem } = await download("export", { project, layout, file_format, only }, name);
    this.tell(problem);
  }

  /**
   * @param {string} text empty to say nothing
   * @param {() => void} [undo]
   */
  tell(text, undo) {
    const news = this.$("news");
    news.textContent = text;
    if (undo) news.append(button("Undo", undo));
    if (text) news.append(button("Close", () => news.replaceChildren()));
  }
}

/** @param {import("../streamlit.js").ComponentArguments<{ folders: string[] }>} args */
export function mount(args) {
  const queue = builtOnce(args, (root) => new Queue(root));
  queue.offerFolders(args.data.folders);
  if (queue.project !== page.project) queue.enter(page.project);
}
