// The Count page: one patient's or slide's cases in rows by class, its fields, and the count that follows.

import { element, holding, setPressed } from "../dom.js";
import { openInReview } from "../shared/address.js";
import { Changes } from "../shared/changes.js";
import { builtOnce, heard } from "../shared/connection.js";
import { download } from "../shared/downloads.js";
import { enlarge } from "../shared/enlarged.js";
import { listenForKeys } from "../shared/keyboard.js";
import { outbox } from "../shared/outbox.js";
import { counted, needsDrawing, optionsFor, partsOf } from "../shared/parts.js";
import { ofCase, showPicture } from "../shared/pictures.js";
import { asServerError, call, page } from "../shared/server.js";
import { recall, remember } from "../shared/tab.js";
import { uploader } from "../shared/uploader.js";
import { Fields } from "./fields.js";
import { Finding } from "./finding.js";
import { Gallery } from "./gallery.js";
import { Groups } from "./groups.js";
import { askForText } from "./naming.js";

/** @import { CaseRef, CountView as Count, TileRow as Row } from "../types.js" */

const ARTEFACT = "Artefact";
const MORE = 120; // tiles

export class CountPage {
  project = 0;
  #revision = -1;
  #modelVersion = ""; // behind the rows on the screen
  #turn = 0;
  #isLoading = false;
  /** @type {Record<string, number>} how many tiles to show, by row */
  #shown = {};
  /** @type {Set<number>} the cases that were answered since the count was last drawn */
  #answered = new Set();
  #findsCells = false;
  #isAdding = false; // on the server, for any tab

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    const $ = partsOf(root);
    this.$ = $;
    this.changes = new Changes($("news"));
    this.gallery = new Gallery(this);
    this.finding = new Finding(this);
    this.fields = new Fields(this);
    this.groups = new Groups(this);
    this.#listenForKeys();
    $("show-cells").onclick = () => this.#turnTo("cells");
    $("show-fields").onclick = () => this.#turnTo("fields");
    $("its-field").onclick = () => {
      this.fields.wanted = this.view.chosen[0]?.ref ?? null;
      this.#turnTo("fields");
    };
    $("open").onclick = () => this.#open();
    $("move-images").onclick = () => this.groups.moveImages(this.view.chosen);
    $("chosen-picture").onclick = () => enlarge(root, this.view.chosen[0]?.ref);
    $("move-to").onchange = () => {
      this.view.moveChosen($.select("move-to").value);
      $("move-to").blur(); // gives the keys back to the shortcuts
    };
    $("report").onclick = () => this.#report();
    $("add-class").onclick = () => this.#addClass();
    outbox.changed.listen(root, () => this.#drawSaving());
    uploader.changed.listen(root, () => this.#drawSaving());
    outbox.answered.listen(root, () => this.load());
    outbox.refused.listen(root, () => this.load());
    uploader.finished.listen(root, () => this.load());
    heard.listen(root, (state) => {
      this.#isAdding = Boolean(state.adding);
      this.#drawSaving();
      if (state.revision !== this.#revision && !this.#isLoading) this.load();
    });
  }

  #listenForKeys() {
    /** @param {string} key */
    const moveBy = (key) => {
      const row = this.gallery.rows.find((each) => each.key === key);
      if (row) this.view.moveChosen(row.name);
    };
    listenForKeys(this.root, {
      value: ["Move the selected to that class", ({ key }) => moveBy(key)],
      move: [
        "Select another cell, with Shift as well; or turn to another field",
        (event) => this.view.step(event),
      ],
      enlarge: ["Enlarge the image", () => this.view.enlarge()],
      confirm: [
        "Confirm the selected cells, or that the field lacks none",
        () => this.view.confirm(),
      ],
      confirmSelected: ["The same", () => this.view.confirm()],
      leaveOut: ["Leave the selected out, as an artefact", () => moveBy("x")],
      undo: ["Undo", () => this.changes.undo()],
      open: ["Open it in Review", () => this.#open()],
      deselect: ["Select none", () => this.view.deselect()],
    });
  }

  get #wantsFields() {
    return recall(`count.fields.${page.project}`, false);
  }

  /** The one that is on the screen, and gets the keys. */
  get view() {
    return this.#wantsFields && this.#findsCells ? this.fields : this.gallery;
  }

  /** @param {"cells" | "fields"} name */
  #turnTo(name) {
    remember(`count.fields.${page.project}`, name === "fields");
    this.changes.forget(); // or Undo would change something that is out of sight
    this.finding.measure(false);
    this.fields.show([]);
    this.#drawView();
    this.load();
  }

  #drawView() {
    const { $ } = this;
    const isOnFields = this.view === this.fields;
    $("views").hidden = !this.#findsCells;
    $("its-field").hidden = isOnFields || !this.#findsCells;
    for (const id of ["fields", "field-hint"]) $(id).hidden = !isOnFields;
    for (const id of ["rows", "hint", "move-images"]) $(id).hidden = isOnFields;
    setPressed($("show-fields"), isOnFields);
    setPressed($("show-cells"), !isOnFields);
    this.drawChosen();
  }

  drawChosen() {
    const { $ } = this;
    const { chosen } = this.view;
    $("chosen").hidden = !chosen.length;
    if (!chosen.length) return;
    const picture = ofCase("tile", chosen[0].ref);
    if (needsDrawing($("chosen-picture"), picture)) showPicture($("chosen-picture"), picture);
    $("chosen-name").textContent = chosen.length > 1 ? `${chosen.length} selected` : chosen[0].name;
    $.select("move-to").value = "";
  }

  #open() {
    const [first] = this.view.chosen;
    if (first) openInReview(first.ref.number);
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
    this.fields.forget();
    this.finding.measure(false);
    this.$("scale").hidden = true;
    for (const id of ["total", "figures", "checking", "field-checking", "warnings"])
      this.$(id).replaceChildren();
    this.load();
  }

  async load() {
    const turn = ++this.#turn;
    this.#revision = -1;
    this.#drawSaving();
    if (outbox.items.length) return; // its rows would lack what has just been moved
    const asking = {
      project: page.project,
      group: this.groups.chosen,
      shown: this.#shown,
      with_fields: this.#wantsFields,
    };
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
    this.#findsCells = count.findsCells;
    this.#drawView();
    this.gallery.show(count.rows);
    this.finding.show(count);
    this.fields.show(count.fields);
    const classes = count.rows.filter((row) => row.isClass).map(({ name }) => name);
    if (needsDrawing($("move-to"), classes))
      $("move-to").replaceChildren(...optionsFor("Move to…", classes));
    $("show-fields").textContent = `Fields (${count.checkedFields} of ${count.fieldCount} checked)`;
    /** @param {string} name */
    const keyOf = (name) => {
      const key = count.rows.find((row) => row.name === name)?.key;
      return key ? element("kbd", "", key) : "";
    };
    $("total").textContent = count.total;
    $("share-title").textContent = count.shareTitle;
    const rows = count.figures.map(({ name, count, share, interval }) =>
      holding(
        element("tr"),
        holding(element("th", "", "", { scope: "row" }), keyOf(name), name),
        element("td", "", count.toLocaleString("en")),
        element("td", "", share),
        element("td", "small", interval),
      ),
    );
    $("figures").replaceChildren(...rows);
    $("checking").textContent = count.checking;
    $("field-checking").textContent = count.fieldChecking;
    $("warnings").replaceChildren(...count.warnings.map((text) => element("p", "", text)));
    $("note").textContent = count.note;
    this.#drawSaving();
    const disputed = count.disputed.filter((number) => this.#answered.has(number)).length;
    this.#answered.clear();
    if (disputed) {
      const what = `Another reviewer gave ${counted(disputed, "case")} a different class.`;
      this.changes.tell(
        `${what} Such a case is not counted until you agree, or it is adjudicated.`,
        true,
      );
    }
  }

  /** A report must have every image and every move in it. */
  #drawSaving() {
    const isAdding =
      this.#isAdding || uploader.items.some(({ file }) => file.project === page.project);
    this.$.button("report").disabled = outbox.items.length > 0 || isAdding;
    this.$("report").title = isAdding ? "Images are still being added." : "";
    this.root.setAttribute("aria-busy", String(outbox.items.length > 0 || this.#revision < 0));
  }

  /** @param {Row} row */
  showMore(row) {
    this.#shown[row.name] = row.tiles.length + MORE;
    this.load();
  }

  /**
   * @param {{ ref: CaseRef }[]} tiles
   * @param {Row} row
   */
  answer(tiles, { name: value, edition }) {
    const cases = tiles.map(({ ref }) => ref);
    for (const { number } of cases) this.#answered.add(number);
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

  async #addClass() {
    const { text: name } = await askForText(this.$, "Name the new class", "Add");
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
