// The cases in rows by class: choosing them, and moving them with a key or a drag.
import { element, holding, percent } from "../dom.js";
import { openInReview } from "../shared/address.js";
import { enlarge } from "../shared/enlarged.js";
import { button, needsDrawing } from "../shared/parts.js";
import { ofCase } from "../shared/pictures.js";
import { Tiles } from "../shared/tiles.js";

/** @import { TileRow as Row, Tile } from "../types.js" */

const TO_LOOK = 1200; // ms for which a case can't be confirmed after the server has moved it

export class Gallery {
  /** @type {Row[]} */
  rows = [];
  /** @type {Map<number, number>} in the order first seen, so that checking one moves no other */
  #places = new Map();
  /** @type {Map<number, number>} by case */
  #movedAt = new Map();
  /** @type {Map<number, string>} by case: the row that the model has moved it from */
  #movedFrom = new Map();
  #isPressed = false;

  /** @param {import("./count.js").CountPage} owner */
  constructor(owner) {
    this.owner = owner;
    const { $ } = owner;
    this.grid = new Tiles($("rows"), "several", () => owner.drawChosen());
    $("rows").onmousedown = () => this.#keepStill();
  }

  /** @param {KeyboardEvent} event of an arrow key */
  step(event) {
    this.grid.move(event);
  }

  enlarge() {
    enlarge(this.owner.root, this.chosen[0]?.ref);
  }

  confirm() {
    this.moveChosen();
  }

  deselect() {
    this.grid.deselect();
  }

  /** Until the click or the drag ends. New rows would break it off, or put another row under it. */
  #keepStill() {
    this.#isPressed = true;
    const listening = new AbortController();
    const release = () => {
      listening.abort();
      this.#isPressed = false;
      setTimeout(() => this.#draw()); // after the click that follows
    };
    for (const end of ["mouseup", "dragend", "contextmenu", "blur"]) {
      window.addEventListener(end, release, { signal: listening.signal });
    }
  }

  get #tiles() {
    return this.rows.flatMap((row) => row.tiles);
  }

  get chosen() {
    return this.#tiles.filter(({ ref }) => this.grid.selected.has(ref.number));
  }

  /** @param {Tile} tile */
  #rowOf(tile) {
    return /** @type {Row} */ (this.rows.find((row) => row.tiles.includes(tile)));
  }

  forget() {
    this.rows = [];
    this.grid.deselect();
    this.#places.clear();
    this.#movedFrom.clear();
    this.#draw();
  }

  /** @param {Row[]} rows */
  show(rows) {
    const placeOf = (/** @type {Tile} */ { ref }) => this.#places.get(ref.number) ?? 0;
    const isNew = (/** @type {Tile} */ { ref }) => !this.#places.has(ref.number);
    const haveMoreCome = rows.some((row) => row.isClass && row.tiles.some(isNew));
    const isAtWork = this.grid.selected.size > 0 || this.#tiles.some((tile) => tile.isChecked);
    if (haveMoreCome && !isAtWork) this.#places.clear(); // so that the doubtful ones come first
    this.#noteMoves(rows);
    for (const { name, tiles, isClass } of rows) {
      const before = this.rows.find((row) => row.name === name)?.tiles;
      const known = new Set(before?.map(({ ref }) => ref.number));
      for (const { ref } of tiles) {
        if (before && !known.has(ref.number)) this.#movedAt.set(ref.number, performance.now());
      }
      if (!isClass) continue;
      for (const { ref } of tiles.filter(isNew)) this.#places.set(ref.number, this.#places.size);
      tiles.sort((a, b) => placeOf(a) - placeOf(b));
    }
    this.rows = rows;
    this.#draw();
  }

  /**
   * The model learns while people check, and then changes its mind about cells that they have seen.
   * @param {Row[]} rows
   */
  #noteMoves(rows) {
    /** @param {Row[]} some */
    const unchecked = (some) =>
      some
        .filter((row) => row.isClass)
        .flatMap(({ name, tiles }) => tiles.map((tile) => ({ ...tile, row: name })))
        .filter((tile) => !tile.isChecked);
    const before = new Map(unchecked(this.rows).map(({ ref, row }) => [ref.number, row]));
    for (const { ref, row } of unchecked(rows)) {
      const from = this.#movedFrom.get(ref.number) ?? before.get(ref.number) ?? row;
      const isRenamed = !rows.some(({ name }) => name === from);
      if (from === row || isRenamed) this.#movedFrom.delete(ref.number);
      else this.#movedFrom.set(ref.number, from);
    }
  }

  #draw() {
    const { $ } = this.owner;
    if (!this.#isPressed && needsDrawing($("rows"), this.rows)) {
      this.grid.redraw(() => this.rows.map((row) => this.#row(row)));
    }
    this.owner.drawChosen();
  }

  /** @param {Row} row */
  #row(row) {
    const title = holding(element("h3"), row.name, element("span", "small", String(row.size)));
    if (row.key) title.prepend(element("kbd", "", row.key));
    const header = holding(element("header"), title);
    const unchecked = row.tiles.filter((tile) => !tile.isChecked);
    if (row.isClass && unchecked.length) header.append(this.#confirmer(row, unchecked));
    if (row.size > row.tiles.length) {
      header.append(button("Show more", () => this.owner.showMore(row)));
    }
    const list = { role: "listbox", "aria-label": row.name, "aria-multiselectable": true };
    const tiles = element("div", "tiles", "", row.tiles.length ? list : {});
    tiles.append(...row.tiles.map((tile) => this.#tile(tile)));
    const node = holding(element("div", row.isClass ? "row" : "row apart"), header, tiles);
    node.dataset.name = row.name;
    if (row.isClass) this.#takeDrops(node, row);
    return node;
  }

  /**
   * @param {Row} row
   * @param {Tile[]} unchecked
   */
  #confirmer(row, unchecked) {
    const which = row.size > row.tiles.length ? "Those shown are" : "These are";
    const label = row.size === 1 ? "This is right" : `${which} all right`;
    // The second click of a double click would land on another row's button.
    const node = button(label, (event) => event.detail > 1 || this.#confirm(unchecked, row));
    const wait = Math.max(...unchecked.map((tile) => this.#timeToLook(tile)));
    node.disabled = wait > 0;
    if (wait > 0) setTimeout(() => node.removeAttribute("disabled"), wait);
    return node;
  }

  /**
   * In ms, from now.
   * @param {Tile} tile
   */
  #timeToLook({ ref }) {
    return (this.#movedAt.get(ref.number) ?? -Infinity) + TO_LOOK - performance.now();
  }

  /**
   * Only those that could be seen.
   * @param {Tile[]} tiles
   * @param {Row} row
   */
  #confirm(tiles, row) {
    const shown = tiles.filter(({ ref }) =>
      this.grid.all.get(ref.number)?.stage.querySelector("img"),
    );
    if (!shown.length && tiles.length)
      this.owner.changes.tell("Nothing was saved: no picture is shown.");
    this.#move(shown, row);
  }

  /** @param {Tile} tile */
  #tile(tile) {
    const { number } = tile.ref;
    const belief = tile.probability === null ? "" : `the model gives ${percent(tile.probability)}`;
    const doubt =
      tile.isDoubtful && tile.isUnusual ? ", but it is unlike what the model knows" : "";
    const from = !tile.isChecked && this.#movedFrom.get(number);
    const moved = from && `moved here from ${from}`;
    const about = [tile.name, tile.isChecked ? "checked" : belief + doubt, moved]
      .filter(Boolean)
      .join(": ");
    const { node } = this.grid.make(tile.ref, ofCase("tile", tile.ref));
    Object.assign(node, { draggable: true, title: about, ariaLabel: about });
    if (tile.isChecked) node.append(element("b", "tick", "✓"));
    else if (tile.isDoubtful) node.append(element("b", "doubt", "?"));
    if (from) node.append(element("span", "was", `was ${from}`));
    node.ondblclick = () => openInReview(number);
    node.ondragstart = (event) => {
      if (!this.grid.selected.has(number)) this.grid.goTo(number);
      event.dataTransfer?.setData("application/x-ecbm-cases", "");
    };
    return node;
  }

  /**
   * @param {HTMLElement} node
   * @param {Row} row
   */
  #takeDrops(node, row) {
    node.ondragover = (event) => {
      if (!event.dataTransfer?.types.includes("application/x-ecbm-cases")) return;
      event.preventDefault();
      node.classList.add("target");
    };
    node.ondragleave = () => node.classList.remove("target");
    node.ondrop = () => {
      if (!node.classList.contains("target")) return;
      node.classList.remove("target");
      // Letting go in the row that it was shown in says nothing.
      const isFromElsewhere = (/** @type {Tile} */ { ref }) =>
        !node.contains(this.grid.all.get(ref.number)?.node ?? null);
      this.#move(this.chosen.filter(isFromElsewhere), row);
    };
  }

  /**
   * At once on the screen. The server's rows follow.
   * @param {Tile[]} wanted
   * @param {Row} target
   */
  #move(wanted, target) {
    const tiles = wanted.filter((tile) => !tile.isSettled);
    if (tiles.length < wanted.length) {
      this.owner.changes.tell(
        "An adjudicator has settled that one. Change it on the Adjudicate page.",
      );
    }
    const row = this.rows.find((each) => each.isClass && each.name === target.name);
    if (!tiles.length || !row) return;
    const numbers = new Set(tiles.map(({ ref }) => ref.number));
    for (const tile of this.#tiles.filter(({ ref }) => numbers.has(ref.number))) {
      const from = this.#rowOf(tile);
      tile.isChecked = true;
      if (from === row) continue;
      from.tiles.splice(from.tiles.indexOf(tile), 1);
      from.size--;
      row.tiles.push(tile);
      row.size++;
    }
    this.show(this.rows);
    this.owner.answer(tiles, target);
  }

  /**
   * Then the next one is chosen.
   * @param {string} [name] without one, each is confirmed where it is
   */
  moveChosen(name) {
    const chosen = this.chosen;
    const last = chosen.at(-1);
    if (!last) return;
    const next = this.#tiles[this.#tiles.indexOf(last) + 1];
    if (name === undefined && chosen.some((tile) => this.#timeToLook(tile) > 0)) {
      return this.owner.changes.tell(
        "It has just moved to another row. Look again before you confirm it.",
      );
    }
    for (const row of this.rows.filter((each) => each.isClass)) {
      const inRow = chosen.filter((tile) => this.#rowOf(tile) === row);
      if (name === undefined) this.#confirm(inRow, row);
      else if (name === row.name) this.#move(chosen, row);
    }
    if (next) this.grid.goTo(next.ref.number);
    else this.grid.deselect();
  }
}
