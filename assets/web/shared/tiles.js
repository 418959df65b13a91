// Cases as tiles, on Label, Count and Cases: their pictures, the one that is outlined, and those
// that are selected. The style is in tiles.css.
import { element } from "../dom.js";
import { takeFocus } from "./keyboard.js";
import { showPicture } from "./pictures.js";

/** @import { CaseRef } from "../types.js" */
/**
 * @typedef {object} Tile
 * @property {CaseRef} ref
 * @property {HTMLElement} node
 * @property {HTMLElement} stage holds the picture
 * @property {ReturnType<typeof showPicture>} shown
 */

export class Tiles {
  /** @type {Map<number, Tile>} by case, in the order on the page */
  all = new Map();
  /** @type {Map<number, CaseRef>} each as it was when it was selected */
  selected = new Map();
  #outlined = 0;
  /** @type {Map<number, Tile>} */
  #earlier = new Map();

  /**
   * @param {HTMLElement} area
   * @param {"one" | "several" | "ticked"} selects With "one", the outlined tile is the selection.
   *   With "several", Shift or Ctrl adds to it. With "ticked", only they do.
   * @param {() => void} changed called when the outline or the selection has
   */
  constructor(area, selects, changed) {
    this.area = area;
    this.selects = selects;
    this.changed = changed;
  }

  get current() {
    return this.all.get(this.#outlined);
  }

  /** @param {() => Node[]} build returns the area's content, whose tiles it gets from `make` */
  redraw(build) {
    const hadFocus = this.area.matches(":focus-within");
    [this.#earlier, this.all] = [this.all, new Map()];
    this.area.replaceChildren(...build());
    this.#mark();
    if (hadFocus) this.current?.node.focus({ preventScroll: true });
  }

  /**
   * @param {CaseRef} ref
   * @param {import("./pictures.js").Wanted} picture
   * @param {() => void} [open] makes the tile a button, which a plain click presses
   */
  make(ref, picture, open) {
    const key = JSON.stringify(picture);
    const earlier = this.#earlier.get(ref.number);
    const isKept = earlier?.stage.dataset.picture === key && earlier.stage.querySelector("img");
    const stage = isKept ? earlier.stage : element("div", "stage", "", { "data-picture": key });
    const shown = isKept ? earlier.shown : showPicture(stage, picture);
    const node = element(open ? "button" : "div", "tile", "", { "data-case": ref.number });
    if (!open) node.setAttribute("role", "option");
    node.append(stage);
    node.onclick = (event) => {
      const adds = this.selects !== "one" && (event.shiftKey || event.ctrlKey || event.metaKey);
      if (open && !adds) return open();
      if (!adds) return this.goTo(ref.number);
      this.#outlined = ref.number;
      this.select([ref], !this.selected.has(ref.number));
    };
    node.onfocus = () => {
      if (node.matches(":focus-visible") && this.#outlined !== ref.number) this.goTo(ref.number);
    };
    const tile = { ref, node, stage, shown };
    this.all.set(ref.number, tile);
    return tile;
  }

  /**
   * @param {CaseRef[]} refs
   * @param {boolean} [isSelected]
   */
  select(refs, isSelected = true) {
    for (const ref of refs) {
      if (isSelected) this.selected.set(ref.number, ref);
      else this.selected.delete(ref.number);
    }
    this.#mark();
    this.changed();
  }

  deselect() {
    this.#outlined = 0;
    this.select([...this.selected.values()], false);
  }

  /**
   * Outlines a case's tile.
   * @param {number} number
   * @param {boolean} [adds] whether it and the tile before join the selection
   */
  goTo(number, adds = false) {
    const [from, to] = [this.current, this.all.get(number)];
    if (!to) return;
    const follows = this.selects !== "ticked";
    this.#outlined = number;
    if (follows && !adds) this.selected.clear();
    this.select(adds ? [(from ?? to).ref, to.ref] : follows ? [to.ref] : []);
    to.node.scrollIntoView({ block: "nearest" });
    takeFocus(to.node);
  }

  /** @param {KeyboardEvent} event of an arrow key */
  move({ key, shiftKey }) {
    const tiles = [...this.all.values()];
    const from = this.current;
    if (!from) return this.goTo(tiles[0]?.ref.number);
    const place = tiles.indexOf(from);
    const isBack = key === "ArrowLeft" || key === "ArrowUp";
    let ahead = isBack ? tiles.slice(0, place).reverse() : tiles.slice(place + 1);
    if (key === "ArrowUp" || key === "ArrowDown") ahead = nextLine(from, ahead);
    this.goTo(ahead[0]?.ref.number, shiftKey && this.selects !== "one");
  }

  /** Tab reaches the outlined tile, or else the first. */
  #mark() {
    const reached = this.current ?? this.all.values().next().value;
    for (const [number, tile] of this.all) {
      const { node } = tile;
      node.tabIndex = tile === reached ? 0 : -1;
      node.classList.toggle("outlined", number === this.#outlined);
      node.classList.toggle("selected", this.selected.has(number));
      if (node.role) node.ariaSelected = String(this.selected.has(number));
    }
  }
}

/**
 * Returns the first line of `ahead` that `from` is not in, with the tile nearest to it first.
 * @param {Tile} from
 * @param {Tile[]} ahead
 */
function nextLine(from, ahead) {
  const at = (/** @type {Tile} */ { node }) => node.getBoundingClientRect();
  const { top, left } = at(from);
  const first = ahead.find((tile) => at(tile).top !== top);
  const line = ahead.filter((tile) => first && at(tile).top === at(first).top);
  return line.sort((a, b) => Math.abs(at(a).left - left) - Math.abs(at(b).left - left));
}
