// One field at a time with its boxes: adding a missed cell, and saying that none is missing.
import { element, holding, setPressed } from "../dom.js";
import { button, needsDrawing } from "../shared/parts.js";
import { loadPicture, showPicture } from "../shared/pictures.js";
import { page } from "../shared/server.js";
import { FieldPointer, overlap, place, squareAt } from "./field-pointer.js";

/** @import { Box, CaseRef, FieldCell as Cell, ShownField as Field } from "../types.js" */

const SAME_CELL = 0.5; // the overlap of two boxes, as on the server
const BY_NAME = new Intl.Collator("en", { numeric: true });
const TO_LOOK = 300; // ms for which a field must have been in sight before it is confirmed

export class Fields {
  /** @type {Field[]} */
  #all = [];
  /** @type {CaseRef | null} a cell whose field is to be shown, once the fields have come */
  wanted = null;
  #image = "";
  #selected = 0; // a case's number
  #shownAt = Infinity;
  /** @type {Map<number, Promise<number | undefined>>} new cells' numbers, by their negative ones */
  #saving = new Map();

  /** @param {import("./count.js").CountPage} owner */
  constructor(owner) {
    this.owner = owner;
    const { $ } = owner;
    this.pointer = new FieldPointer($("field"), {
      size: () => (this.#shownAt < Infinity && this.#field?.size) || null,
      clicked: (x, y) => owner.finding.isMeasuring || this.#click(x, y),
      dragged: (box) => (owner.finding.isMeasuring ? owner.finding.measured(box) : this.#drag(box)),
    });
    $("previous-field").onclick = () => this.#turnBy(-1);
    $("next-field").onclick = () => this.#turnBy(1);
    $("which-field").onchange = () => {
      this.#turnTo($.select("which-field").value);
      $("which-field").blur(); // gives the keys back to the shortcuts
    };
    $("check-field").onclick = (event) => event.detail > 1 || this.confirm();
    $("zoom").onclick = () => this.enlarge();
    $("move-field").onclick = () => {
      const field = this.#field;
      if (field) owner.groups.moveImages([{ ...field, ref: field.cells[0].ref }]);
    };
    addEventListener("resize", () => this.#fit());
  }

  get #field() {
    return this.#all.find(({ image }) => image === this.#image);
  }

  /** The selected cell, once the server has it. */
  get chosen() {
    const field = this.#field;
    const cell = field?.cells.find(({ ref }) => ref.number === this.#selected && ref.number > 0);
    return field && cell ? [{ ref: cell.ref, name: field.name, group: field.group }] : [];
  }

  forget() {
    this.#image = "";
    this.show([]);
  }

  /** @param {Field[]} fields */
  show(fields) {
    const before = this.#all.findIndex(({ image }) => image === this.#image);
    const { wanted } = this;
    this.#all = fields.sort((a, b) => BY_NAME.compare(a.name, b.name));
    if (wanted && fields.length) {
      this.wanted = null;
      this.#image = fields.find(({ image }) => image.startsWith(wanted.image))?.image ?? "";
      this.#selected = wanted.number;
    }
    if (fields.length && !this.#field) this.#image = (this.#unchecked(before) ?? fields[0]).image;
    this.#draw();
  }

  /** @param {number} start the place to look from, round to the beginning */
  #unchecked(start) {
    const inTurn = [...this.#all.slice(Math.max(start, 0)), ...this.#all];
    return inTurn.find(({ checkers }) => !checkers.length);
  }

  /** @param {string} image */
  #turnTo(image) {
    this.#image = image;
    this.#select(0);
  }

  /** @param {number} step */
  #turnBy(step) {
    const next = this.#field && this.#all[this.#all.indexOf(this.#field) + step];
    if (next) this.#turnTo(next.image);
  }

  /** @param {KeyboardEvent} event of an arrow key */
  step({ key }) {
    this.#turnBy(key === "ArrowLeft" || key === "ArrowUp" ? -1 : 1);
  }

  enlarge() {
    const { $ } = this.owner;
    setPressed($("zoom"), $("field").classList.toggle("zoomed"));
  }

  deselect() {
    this.owner.finding.measure(false);
    this.#select(0);
  }

  /** @param {number} number */
  #select(number) {
    this.#selected = number;
    this.#draw();
  }

  /** All of a field must be in sight, whatever notices stand above it. */
  #fit() {
    const frame = this.owner.$("field-window");
    frame.style.setProperty("--above", `${Math.max(0, frame.getBoundingClientRect().top) + 12}px`);
  }

  #draw() {
    const { $ } = this.owner;
    const field = this.#field;
    const place = field ? this.#all.indexOf(field) : -1;
    const names = this.#all.map(({ image, name, checkers }, i) => [
      `${i + 1} of ${this.#all.length}${checkers.length ? " ✓" : ""}: ${name}`,
      image,
    ]);
    if (needsDrawing($("which-field"), names)) {
      $("which-field").replaceChildren(...names.map(([text, image]) => new Option(text, image)));
    }
    $.select("which-field").value = this.#image;
    $.button("previous-field").disabled = place < 1;
    $.button("next-field").disabled = place === this.#all.length - 1;
    $("field-state").textContent = field?.checkers.length
      ? `✓ Checked by ${field.checkers.join(", ")}`
      : "";
    const [width, height] = field?.size ?? [4, 3];
    $("field").style.setProperty("--aspect", String(width / height));
    this.#fit();
    if (needsDrawing($("field-picture"), field?.image ?? "")) this.#drawPicture(field);
    if (needsDrawing($("boxes"), [field?.cells, this.#selected])) {
      const cells = field?.cells.filter(({ ref, isCounted }) => ref.box || isCounted) ?? [];
      // A small box must stay within reach inside a large one.
      const width = (/** @type {Cell} */ { ref: { box } }) => (box ? box[2] - box[0] : Infinity);
      cells.sort((a, b) => width(b) - width(a));
      $("boxes").replaceChildren(...cells.map((cell) => this.#box(cell)));
    }
    this.owner.finding.follow(field);
    this.owner.drawChosen();
  }

  /** @param {Field | undefined} field */
  async #drawPicture(field) {
    const { $ } = this.owner;
    this.#shownAt = Infinity;
    this.pointer.cancel();
    $.button("check-field").disabled = true;
    $("field-window").scrollTo(0, 0);
    if (!field) return $("field-picture").replaceChildren();
    const wanted = /** @type {const} */ ({ kind: "image", image: field.image });
    if ((await showPicture($("field-picture"), wanted, field.name)) !== "shown") return;
    this.#shownAt = performance.now();
    $.button("check-field").disabled = false;
    const next = this.#unchecked(this.#all.findIndex(({ image }) => image === field.image) + 1);
    if (next) loadPicture({ kind: "image", image: next.image }).catch(() => {});
  }

  /** @param {Cell} cell */
  #box({ ref, row, isCounted, isChecked }) {
    const size = this.#field?.size ?? [1, 1];
    const text = `${ref.box ? "" : "Whole picture: "}${isChecked ? "✓ " : ""}${row}`;
    const label = button(text, () => this.#select(ref.number), "", { title: text });
    const node = holding(element("div", "box", "", { "data-case": ref.number }), label);
    node.classList.toggle("rejected", !isCounted);
    node.classList.toggle("whole", !ref.box);
    node.classList.toggle("selected", ref.number === this.#selected);
    place(node, ref.box ?? [0, 0, ...size], size);
    return node;
  }

  /**
   * The cell that a new box would be round too.
   * @param {Box} box
   */
  #sameAs(box) {
    return this.#field?.cells.find(({ ref }) => ref.box && overlap(ref.box, box) > SAME_CELL);
  }

  /**
   * @param {number} x
   * @param {number} y
   */
  #click(x, y) {
    const field = this.#field;
    if (!field?.size) return;
    const under = field.cells.flatMap(({ ref: { number, box }, isCounted }) => {
      const isHit = isCounted && box && box[0] <= x && x <= box[2] && box[1] <= y && y <= box[3];
      return isHit ? { number, width: box[2] - box[0] } : [];
    });
    const box = squareAt(x, y, field.cellSize, field.size);
    const number = under.sort((a, b) => a.width - b.width)[0]?.number;
    const existing = number ?? this.#sameAs(box)?.ref.number;
    if (existing) this.#select(existing);
    else this.#add(field, box, true);
  }

  /** @param {Box} box */
  async #drag(box) {
    const field = this.#field;
    const cell = this.#sameAs(box);
    if (!field) return;
    if (!cell) return this.#add(field, box, false);
    const [{ project }, before] = [page, cell.ref.box];
    cell.ref.box = box;
    this.#select(cell.ref.number);
    const number = cell.ref.number > 0 ? cell.ref.number : await this.#saving.get(cell.ref.number);
    if (!number) return;
    const moving = {
      project,
      kind: /** @type {const} */ ("move"),
      cases: [{ number, image: cell.ref.image }],
    };
    const back = () => [{ ...moving, box: before }];
    this.owner.changes.sendWithInverse({ ...moving, box }, "Moved its box.", back);
    this.owner.load();
  }

  /**
   * At once on the screen, and selected, so that a key can give its class.
   * @param {Field} field
   * @param {Box} box
   * @param {boolean} isPointed
   */
  async #add(field, box, isPointed) {
    const { project } = page;
    const { number: beside, image } = field.cells[0].ref;
    const ref = { number: -1 - this.#saving.size, image, box };
    field.cells.push({ ref, row: "New", isCounted: true, isChecked: false });
    const cases = [{ number: beside, image }];
    const saving = this.owner.changes.sendWithInverse(
      { project, kind: "region", cases, box, is_pointed: isPointed },
      `Added a cell to ${field.name}.`,
      ([number]) => {
        this.#turnTo(field.image);
        return [{ project, kind: "remove_region", cases: [{ number, image }] }];
      },
    );
    this.#saving.set(
      ref.number,
      saving.then(([number]) => number),
    );
    this.#select(ref.number);
    this.owner.load();
    const [number = ref.number] = await saving;
    if (this.#selected === ref.number) this.#selected = number;
    // The case of an empty field becomes its first cell.
    field.cells = field.cells.filter((cell) => cell.ref === ref || cell.ref.number !== number);
    ref.number = number;
  }

  /** @param {string} name of a class */
  async moveChosen(name) {
    const cell = this.#field?.cells.find(({ ref }) => ref.number === this.#selected);
    const row = this.owner.gallery.rows.find((each) => each.isClass && each.name === name);
    if (!cell || !row) return;
    Object.assign(cell, { row: name, isChecked: true, isCounted: row.key !== "x" });
    this.#draw();
    const number = cell.ref.number > 0 ? cell.ref.number : await this.#saving.get(cell.ref.number);
    if (number) this.owner.answer([{ ref: { ...cell.ref, number } }], row);
  }

  /** Says that the field lacks no box, and turns to the next that nobody has checked. */
  confirm() {
    const field = this.#field;
    if (!field || performance.now() - this.#shownAt < TO_LOOK) return;
    const { project } = page;
    const { number, image } = field.cells[0].ref;
    const about = { project, cases: [{ number, image }] };
    if (!field.checkers.length) field.checkers.push("you");
    const next = this.#unchecked(this.#all.indexOf(field));
    const text = next ? `Checked ${field.name}.` : "Every field has been checked.";
    this.owner.changes.sendWithInverse({ ...about, kind: "check_field" }, text, () => {
      this.#turnTo(field.image);
      return [{ ...about, kind: "uncheck_field" }];
    });
    this.#turnTo((next ?? field).image);
    this.owner.load();
  }
}
