// Clicks and drags on a field's picture, in the image's own pixels.
import { element } from "../dom.js";

/** @import { Box } from "../types.js" */
/** @typedef {[width: number, height: number]} Size */

const SHORTEST_DRAG = 12; // screen pixels each way; less is a click with an unsteady hand

/**
 * @param {HTMLElement} node
 * @param {Box} box
 * @param {Size} size
 */
export function place(node, [left, top, right, bottom], [width, height]) {
  const shares = [top / height, 1 - right / width, 1 - bottom / height, left / width];
  node.style.inset = shares.map((share) => `${100 * share}%`).join(" ");
}

/**
 * A square round a point, cut off at the image's edges.
 * @param {number} x
 * @param {number} y
 * @param {number} side
 * @param {Size} size
 * @returns {Box}
 */
export function squareAt(x, y, side, [width, height]) {
  const half = Math.max(1, Math.round(side / 2));
  const { min, max } = Math;
  return [max(0, x - half), max(0, y - half), min(width, x + half), min(height, y + half)];
}

/**
 * Their intersection, as a share of their union.
 * @param {Box} a
 * @param {Box} b
 */
export function overlap(a, b) {
  const { min, max } = Math;
  const area = (/** @type {Box} */ box) => max(0, box[2] - box[0]) * max(0, box[3] - box[1]);
  const shared = area([max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3])]);
  return shared / (area(a) + area(b) - shared);
}

export class FieldPointer {
  #pressed = new AbortController();

  /**
   * @param {HTMLElement} area which the picture fills
   * @param {object} field
   * @param {() => Size | null} field.size null while no picture is shown
   * @param {(x: number, y: number) => void} field.clicked
   * @param {(box: Box) => void} field.dragged
   */
  constructor(area, field) {
    this.area = area;
    this.field = field;
    area.onpointerdown = (event) => this.#press(event);
  }

  cancel() {
    this.#pressed.abort();
  }

  /** @param {PointerEvent} down */
  #press(down) {
    this.cancel();
    const size = this.field.size();
    const isOnLabel = /** @type {Element} */ (down.target).matches("button");
    if (!size || down.button || !down.isPrimary || isOnLabel) return;
    /** @param {PointerEvent} event */
    const pixelAt = ({ clientX, clientY }) => {
      const { left, top, width, height } = this.area.getBoundingClientRect();
      const shares = [(clientX - left) / width, (clientY - top) / height];
      return shares.map((share, i) => Math.round(Math.min(1, Math.max(0, share)) * size[i]));
    };
    const [x, y] = pixelAt(down);
    /** @type {(event: PointerEvent) => Box} */
    const boxTo = (event) => {
      const [u, v] = pixelAt(event);
      return [Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)];
    };
    /** @param {PointerEvent} event */
    const travel = (event) =>
      [event.clientX - down.clientX, event.clientY - down.clientY].map(Math.abs);
    const outline = element("div", "box selected");
    this.#pressed = new AbortController();
    const options = { signal: this.#pressed.signal };
    options.signal.onabort = () => outline.remove();
    /** @param {PointerEvent} event */
    const moved = (event) => {
      place(outline, boxTo(event), size);
      this.area.append(outline);
    };
    /** @param {PointerEvent} event */
    const released = (event) => {
      this.cancel();
      if (Math.min(...travel(event)) >= SHORTEST_DRAG) this.field.dragged(boxTo(event));
      else if (Math.max(...travel(event)) < SHORTEST_DRAG) this.field.clicked(x, y);
    };
    addEventListener("pointermove", moved, options);
    addEventListener("pointerup", released, options);
    addEventListener("pointercancel", () => this.cancel(), options);
  }
}
