// The cases in rows by class: choosing them, and moving them with a key or a drag.
import { element, holding, percent } from "../dom.js";
import { openInReview } from "../shared/address.js";
import { enlarge } from "../shared/enlarged.js";
import { listenForKeys } from "../shared/keyboard.js";
import { button, needsDrawing, optionsFor } from "../shared/parts.js";
import { ofCase, showPicture } from "../shared/pictures.js";
import { Tiles } from "../shared/tiles.js";

/** @import { TileRow as Row, Tile } from "../types.js" */

export const ARTEFACT = "Artefact";
const TO_LOOK = 1200; // ms for which a case can't be confirmed after the server has moved it

export class Gallery {
  /** @type {Row[]} */
  rows = [];
  /** @type {Map<number, number>} in the order first seen, so that checking one moves no other */
  #places = new Map();
  /** @type {Map<number, number>} by case */
  #movedAt = new Map();
  #isPressed = false;

  /** @param {import("./count.js").CountPage} owner */
  constructor(owner) {
    this.owner = owner;
    const { $, root, changes } = owner;
    const grid = new Tiles($("rows"), "several", () => this.#drawChosen());
    this.grid = grid;
    const open = () => this.#chosenTiles[0] && openInReview(this.#chosenTiles[0].ref.number);
    const look = () => enlarge(root, this.#chosenTiles[0]?.ref);
    /** @param {string} key */
    const moveBy = (key) => {
      const row = this.rows.find((each) => this.#keyOf(each) === key);
      if (row) this.#moveChosen(row.name);
    };
    listenForKeys(root, {
      value: ["Move the selected to that row", ({ key }) => moveBy(key)],
      move: ["Select another image; with Shift, as well", (event) => grid.move(event)],
      enlarge: ["Enlarge the image", look],
      confirm: ["Confirm the selected", () => this.#moveChosen()],
      confirmSelected: ["The same", () => this.#moveChosen()],
      leaveOut: ["Leave the selected out, as an artefact", () => moveBy("x")],
      undo: ["Undo", () => changes.undo()],
      open: ["Open it in Review", open],
      deselect: ["Select none", () => grid.deselect()],
    });
    $("chosen-picture").onclick = look;
    $("move-to").onchange = () => {
      this.#moveChosen($.select("move-to").value);
      $("move-to").blur(); // gives the keys back to the shortcuts
    };
    $("open").onclick = open;
    $("rows").onmousedown = () => this.#keepStill();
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

  get #chosenTiles() {
    return this.#tiles.filter(({ ref }) => this.grid.selected.has(ref.number));
  }

  /** @param {Tile} tile */
  #rowOf(tile) {
    return /** @type {Row} */ (this.rows.find((row) => row.tiles.includes(tile)));
  }

  /** @param {Row} row */
  #keyOf(row) {
    if (row.name === ARTEFACT) return "x";
    const classes = this.rows.filter(({ isClass, name }) => isClass && name !== ARTEFACT);
    return row.isClass ? ("123456789"[classes.indexOf(row)] ?? "") : "";
  }

  forget() {
    this.rows = [];
    this.grid.deselect();
    this.#places.clear();
    this.#draw();
  }

  /** @param {Row[]} rows */
  show(rows) {
    const placeOf = (/** @type {Tile} */ { ref }) => this.#places.get(ref.number) ?? 0;
    const isNew = (/** @type {Tile} */ { ref }) => !this.#places.has(ref.number);
    const haveMoreCome = rows.some((row) => row.isClass && row.tiles.some(isNew));
    const isAtWork = this.grid.selected.size > 0 || this.#tiles.some((tile) => tile.isChecked);
    if (haveMoreCome && !isAtWork) this.#places.clear(); // so that the doubtful ones come first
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

  #draw() {
    const { $ } = this.owner;
    if (!this.#isPressed && needsDrawing($("rows"), this.rows)) {
      this.grid.redraw(() => this.rows.map((row) => this.#row(row)));
      const classes = this.rows.filter((row) => row.isClass).map(({ name }) => name);
      $("move-to").replaceChildren(...optionsFor("Move to…", classes));
    }
    this.#drawChosen();
  }

  /** @param {Row} row */
  #row(row) {
    const key = this.#keyOf(row);
    const title = holding(element("h3"), row.name, element("span", "small", String(row.size)));
    if (key) title.prepend(element("kbd", "", key));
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
    const about = [tile.name, tile.isChecked ? "checked" : belief + doubt]
      .filter(Boolean)
      .join(": ");
    const { node } = this.grid.make(tile.ref, ofCase("tile", tile.ref));
    Object.assign(node, { draggable: true, title: about, ariaLabel: about });
    if (tile.isChecked) node.append(element("b", "tick", "✓"));
    else if (tile.isDoubtful) node.append(element("b", "doubt", "?"));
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
      this.#move(this.#chosenTiles.filter(isFromElsewhere), row);
    };
  }

  #drawChosen() {
    const { $ } = this.owner;
    const chosen = this.#chosenTiles;
    $("chosen").hidden = !chosen.length;
    if (!chosen.length) return;
    const picture = ofCase("tile", chosen[0].ref);
    if (needsDrawing($("chosen-picture"), picture)) showPicture($("chosen-picture"), picture);
    $("chosen-name").textContent = chosen.length > 1 ? `${chosen.length} selected` : chosen[0].name;
    $.select("move-to").value = "";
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
  #moveChosen(name) {
    const chosen = this.#chosenTiles;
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
