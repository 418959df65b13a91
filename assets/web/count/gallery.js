// The cases in rows by class: choosing them, and moving them with a key or a drag.
import { element, holding, percent } from "../dom.js";
import { openInReview } from "../shared/address.js";
import { button, needsDrawing, optionsFor } from "../shared/parts.js";
import { ofCase, showPicture } from "../shared/pictures.js";

/** @import { TileRow as Row, Tile } from "../types.js" */

export const ARTEFACT = "Artefact";
const TO_LOOK = 1200; // ms for which a case can't be confirmed after the server has moved it
/** @type {Record<string, number>} */
const STEPS = { ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 };

export class Gallery {
  /** @type {Row[]} */
  rows = [];
  /** @type {Set<number>} by case */
  #chosen = new Set();
  /** @type {Map<number, number>} in the order first seen, so that checking one moves no other */
  #places = new Map();
  /** @type {Map<number, HTMLElement>} */
  #nodes = new Map();
  /** @type {Map<number, number>} by case */
  #movedAt = new Map();
  #isPressed = false;

  /** @param {import("./count.js").CountPage} owner */
  constructor(owner) {
    this.owner = owner;
    const { $ } = owner;
    $("move-to").onchange = () => {
      this.#moveChosen($.select("move-to").value);
      $("move-to").blur(); // gives the keys back to the shortcuts
    };
    $("open").onclick = () => openInReview(this.#chosenTiles[0].ref.number);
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
    return this.#tiles.filter(({ ref }) => this.#chosen.has(ref.number));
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
    this.#chosen.clear();
    this.#places.clear();
    this.#draw();
  }

  /** @param {Row[]} rows */
  show(rows) {
    const placeOf = (/** @type {Tile} */ { ref }) => this.#places.get(ref.number) ?? 0;
    const isNew = (/** @type {Tile} */ { ref }) => !this.#places.has(ref.number);
    const haveMoreCome = rows.some((row) => row.isClass && row.tiles.some(isNew));
    const isAtWork = this.#chosen.size > 0 || this.#tiles.some((tile) => tile.isChecked);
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
      const hadFocus = $("rows").matches(":focus-within");
      this.#nodes.clear();
      $("rows").replaceChildren(...this.rows.map((row) => this.#row(row)));
      const classes = this.rows.filter((row) => row.isClass).map(({ name }) => name);
      $("move-to").replaceChildren(...optionsFor("Move to…", classes));
      if (hadFocus) this.#nodes.get([...this.#chosen][0])?.focus({ preventScroll: true });
    }
    this.#drawPictures();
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
    tiles.append(...row.tiles.map((tile, i) => this.#tile(tile, i === 0)));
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
    const node = button(label, () => this.#confirm(unchecked, row));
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
    const shown = tiles.filter(({ ref }) => this.#nodes.get(ref.number)?.querySelector("img"));
    if (!shown.length && tiles.length) this.owner.tell("Nothing was saved: no picture is shown.");
    this.#move(shown, row);
  }

  /**
   * @param {Tile} tile
   * @param {boolean} isFirst
   */
  #tile(tile, isFirst) {
    const { number } = tile.ref;
    const belief = tile.probability === null ? "" : `the model gives ${percent(tile.probability)}`;
    const doubt =
      tile.isDoubtful && tile.isUnusual ? ", but it is unlike what the model knows" : "";
    const about = [tile.name, tile.isChecked ? "checked" : belief + doubt]
      .filter(Boolean)
      .join(": ");
    const node = element("div", "tile", "", {
      role: "option",
      tabindex: isFirst ? 0 : -1,
      draggable: true,
      title: about,
      "aria-label": about,
      "data-case": number,
    });
    showPicture(node.appendChild(element("div")), ofCase("tile", tile.ref));
    if (tile.isChecked) node.append(element("b", "tick", "✓"));
    else if (tile.isDoubtful) node.append(element("b", "doubt", "?"));
    node.onclick = (event) => this.#choose(tile, event.shiftKey || event.ctrlKey || event.metaKey);
    node.onfocus = () =>
      node.matches(":focus-visible") && !this.#chosen.has(number) && this.#choose(tile);
    node.ondblclick = () => openInReview(number);
    node.ondragstart = (event) => {
      if (!this.#chosen.has(number)) this.#choose(tile);
      event.dataTransfer?.setData("application/x-ecbm-cases", "");
    };
    this.#nodes.set(number, node);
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
        !node.contains(this.#nodes.get(ref.number) ?? null);
      this.#move(this.#chosenTiles.filter(isFromElsewhere), row);
    };
  }

  #drawPictures() {
    for (const tile of this.#tiles) {
      const node = this.#nodes.get(tile.ref.number);
      node?.setAttribute("aria-selected", String(this.#chosen.has(tile.ref.number)));
    }
    const { $ } = this.owner;
    const chosen = this.#chosenTiles;
    $("chosen").hidden = !chosen.length;
    if (!chosen.length) return;
    showPicture($("enlarged"), ofCase("tile", chosen[0].ref));
    $("chosen-name").textContent = chosen.length > 1 ? `${chosen.length} chosen` : chosen[0].name;
    $.select("move-to").value = "";
  }

  /**
   * @param {Tile | undefined} tile
   * @param {boolean} [asWell]
   */
  #choose(tile, asWell = false) {
    if (!asWell) this.#chosen.clear();
    if (tile && !this.#chosen.delete(tile.ref.number)) this.#chosen.add(tile.ref.number);
    this.#drawPictures();
    if (tile && !asWell) this.#nodes.get(tile.ref.number)?.focus();
  }

  /**
   * At once on the screen. The server's rows follow.
   * @param {Tile[]} wanted
   * @param {Row} target
   */
  #move(wanted, target) {
    const tiles = wanted.filter((tile) => !tile.isSettled);
    if (tiles.length < wanted.length) {
      this.owner.tell("An adjudicator has settled that one. Change it on the Adjudicate page.");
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
      return this.owner.tell("It has just moved to another row. Look again before you confirm it.");
    }
    for (const row of this.rows.filter((each) => each.isClass)) {
      const inRow = chosen.filter((tile) => this.#rowOf(tile) === row);
      if (name === undefined) this.#confirm(inRow, row);
      else if (name === row.name) this.#move(chosen, row);
    }
    this.#choose(next);
  }

  /**
   * Whether the key meant anything.
   * @param {KeyboardEvent} event
   */
  press({ key, repeat }) {
    const [first] = this.#chosenTiles;
    const target = this.rows.find((row) => this.#keyOf(row) === key);
    if (key in STEPS) {
      const isAcross = key === "ArrowLeft" || key === "ArrowRight";
      const stops = isAcross ? this.#tiles : this.rows.flatMap((row) => row.tiles.slice(0, 1));
      const here = stops.indexOf(first && (isAcross ? first : this.#rowOf(first).tiles[0]));
      this.#choose(first ? (stops[here + STEPS[key]] ?? first) : stops[0]);
    } else if (!first || repeat) {
      return false; // a held key must not confirm cases unseen
    } else if (target || key === "y") {
      this.#moveChosen(target?.name);
    } else if (key === "Enter" && this.#nodes.get(first.ref.number)?.matches(":focus")) {
      openInReview(first.ref.number);
    } else if (key === "Escape") {
      this.#choose(undefined);
    } else {
      return false;
    }
    return true;
  }
}
