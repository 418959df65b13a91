// The Count page: one patient's or slide's cases in rows by class, and the count that follows.

import { element, holding } from "../dom.js";
import { Changes } from "../shared/changes.js";
import { builtOnce, heard } from "../shared/connection.js";
import { download } from "../shared/downloads.js";
import { outbox } from "../shared/outbox.js";
import { asked, partsOf } from "../shared/parts.js";
import { asServerError, call, page } from "../shared/server.js";
import { uploader } from "../shared/uploader.js";
import { ARTEFACT, Gallery } from "./gallery.js";
import { Groups } from "./groups.js";

/** @import { CountView as Count, TileRow as Row, Tile } from "../types.js" */

const MORE = 120; // tiles

export class CountPage {
  project = 0;
  #revision = -1;
  #modelVersion = ""; // behind the rows on the screen
  #turn = 0;
  #isLoading = false;
  /** @type {Record<string, number>} how many tiles to show, by row */
  #shown = {};

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    const $ = partsOf(root);
    this.$ = $;
    this.changes = new Changes($("news"));
    this.gallery = new Gallery(this);
    this.groups = new Groups(this);
    $("report").onclick = () => this.#report();
    $("add-class").onclick = () => this.#addClass();
    outbox.changed.listen(root, () => this.#drawSaving());
    outbox.answered.listen(root, () => this.load());
    outbox.refused.listen(root, () => this.load());
    uploader.finished.listen(root, () => this.load());
    heard.listen(root, (state) => {
      if (state.revision !== this.#revision && !this.#isLoading) this.load();
    });
  }

  /** @param {number} project */
  enter(project) {
    this.project = project;
    this.$("counting").hidden = true;
    this.groups.forget();
    this.startAfresh();
  }

  /** Nothing of one patient's stays on the screen under another's name. */
  startAfresh() {
    this.#shown = {};
    this.changes.forget();
    this.gallery.forget();
    for (const id of ["total", "figures", "checking", "warnings"]) this.$(id).replaceChildren();
    this.load();
  }

  async load() {
    const turn = ++this.#turn;
    this.#revision = -1;
    this.#drawSaving();
    if (outbox.items.length) return; // its rows would lack what has just been moved
    const asking = { project: page.project, group: this.groups.chosen, shown: this.#shown };
    this.#isLoading = true;
    const count = await call("count", asking).catch(asServerError);
    this.#isLoading = false;
    if (turn !== this.#turn) return;
    if (count instanceof Error) {
      if (count.isFinal) this.changes.tell(count.message); // the bar tells of an outage
    } else if (this.groups.follow(count)) this.#draw(count);
  }

  /** @param {Count} count */
  #draw(count) {
    const { $ } = this;
    this.#revision = count.revision;
    this.#modelVersion = count.modelVersion;
    $("empty").hidden = count.cases > 0;
    $("counting").hidden = count.cases === 0;
    this.gallery.show(count.rows);
    $("total").textContent = count.total;
    $("share-title").textContent = count.shareTitle;
    const rows = count.figures.map(({ name, count, share, interval }) =>
      holding(
        element("tr"),
        element("th", "", name, { scope: "row" }),
        element("td", "", count.toLocaleString("en")),
        element("td", "", share),
        element("td", "small", interval),
      ),
    );
    $("figures").replaceChildren(...rows);
    $("checking").textContent = count.checking;
    $("warnings").replaceChildren(...count.warnings.map((text) => element("p", "", text)));
    $("note").textContent = count.note;
    this.#drawSaving();
  }

  /** A report must have every move in it. */
  #drawSaving() {
    this.$.button("report").disabled = outbox.items.length > 0;
    this.root.setAttribute("aria-busy", String(outbox.items.length > 0 || this.#revision < 0));
  }

  /** @param {Row} row */
  showMore(row) {
    this.#shown[row.name] = row.tiles.length + MORE;
    this.load();
  }

  /**
   * @param {Tile[]} tiles
   * @param {Row} row
   */
  answer(tiles, { name: value, edition }) {
    const cases = tiles.map(({ ref }) => ref);
    const shown = {
      edition,
      saw_model: Boolean(this.#modelVersion),
      model_version: this.#modelVersion,
    };
    const about = { project: page.project, cases, ...shown };
    const reason = cases.length > 1 ? "bulk" : "own";
    const said = (/** @type {string} */ some) => `Saved ${some} as ${value}.`;
    if (value === ARTEFACT) this.changes.send({ kind: "artefact", ...about }, said);
    else this.changes.send({ kind: "answer", ...about, question: "", value, reason }, said);
    this.load();
  }

  /**
   * @param {string} title
   * @param {string} yes
   * @returns {Promise<string>} empty if it is cancelled
   */
  async ask(title, yes, start = "") {
    const { $ } = this;
    $("asking-title").textContent = title;
    $("asking-yes").textContent = yes;
    $.input("typed").value = start;
    const isGiven = (await asked($.dialog("asking"))) === "yes";
    return isGiven ? $.input("typed").value.trim().replace(/\s+/g, " ") : "";
  }

  async #addClass() {
    const name = await this.ask("Name the new class", "Add");
    if (!name) return;
    const edit = /** @type {const} */ ({ kind: "add_value", question: "", name });
    const result = await call("edit-question", { project: page.project, edit }).catch(
      asServerError,
    );
    if (result instanceof Error) this.changes.tell(result.message);
    this.load();
  }

  async #report() {
    const group = this.groups.chosen;
    const name = `Count for ${group || page.projectName}.pdf`;
    const { problem } = await download("count-report", { project: page.project, group }, name);
    if (problem) this.changes.tell(problem);
  }
}

/** @param {import("../streamlit.js").ComponentArguments<object>} args */
export function mount(args) {
  const counting = builtOnce(args, (root) => new CountPage(root));
  if (counting.project !== page.project) counting.enter(page.project);
}
