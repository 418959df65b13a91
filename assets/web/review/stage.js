// Where the image lies in its frame: zoom, pan, and the scale bar.

/** @import { Box, ShownView } from "../types.js" */
/** @typedef {[number, number]} Point in the image's pixels */

const MOST_ZOOM = 24;
const REGION_FILLS = 0.45; // of the stage, when a small region is opened
const SCALE_BAR = 110; // pixels at most

/** @param {number} millimetres */
export function inUnits(millimetres) {
  const [value, unit] = millimetres < 1 ? [millimetres * 1000, "µm"] : [millimetres, "mm"];
  return `${Number(value.toPrecision(3))} ${unit}`;
}

/**
 * Returns the zoom at which an image is opened, so that a small region can be seen.
 * @param {[number, number]} size
 * @param {Box | null} box
 */
export function zoomFor([width, height], box) {
  const share = box ? Math.max((box[2] - box[0]) / width, (box[3] - box[1]) / height) : 1;
  return Math.min(6, Math.max(1, REGION_FILLS / share));
}

export class Stage {
  /** @type {[number, number]} */
  size = [1, 1];
  /** @type {[number, number] | null} in millimetres */
  pixelSize = null;
  #zoom = 1;
  /** @type {Point} the point of the image that is in the middle, as shares of its size */
  #centre = [0.5, 0.5];
  #room = { width: 1, height: 1 };

  /** @param {import("../shared/parts.js").Parts} $ */
  constructor($) {
    this.$ = $;
    new ResizeObserver(([{ contentRect }]) => {
      this.#room = contentRect;
      this.#lay();
    }).observe($("stage"));
  }

  /**
   * @param {ShownView} shown
   * @param {boolean} [keepsPlace] whether the zoom stays, as it does from one frame to the next
   */
  show({ size, pixelSize, box }, keepsPlace = false) {
    const staysPut = keepsPlace && String(size) === String(this.size);
    this.size = size ?? [1, 1];
    this.pixelSize = pixelSize;
    if (staysPut) return this.#lay();
    const [left, top, right, bottom] = this.shares(box ?? [0, 0, ...this.size]);
    this.#zoom = zoomFor(this.size, box);
    this.#centre = [(left + right) / 2, (top + bottom) / 2];
    this.#lay();
  }

  /** @param {Box} box */
  shares(box) {
    return box.map((edge, i) => edge / this.size[i % 2]);
  }

  /**
   * @param {HTMLElement} node
   * @param {Box} box
   */
  place(node, box) {
    const [left, top, right, bottom] = this.shares(box);
    node.style.inset = [top, 1 - right, 1 - bottom, left].map((x) => `${x * 100}%`).join(" ");
  }

  /**
   * @param {MouseEvent} event
   * @returns {Point}
   */
  pointAt({ clientX, clientY }) {
    const { left, top, width, height } = this.$("sheet").getBoundingClientRect();
    return [((clientX - left) / width) * this.size[0], ((clientY - top) / height) * this.size[1]];
  }

  /**
   * @param {number} factor
   * @param {Point} [around] the point that stays where it is
   */
  zoomBy(factor, around) {
    const zoom = Math.min(MOST_ZOOM, Math.max(1, this.#zoom * factor));
    for (const i of around ? [0, 1] : []) {
      const fixed = (around?.[i] ?? 0) / this.size[i];
      this.#centre[i] = fixed + ((this.#centre[i] - fixed) * this.#zoom) / zoom;
    }
    this.#zoom = zoom;
    this.#lay();
  }

  /**
   * @param {number} right in the screen's pixels
   * @param {number} down
   */
  panBy(right, down) {
    const [width, height] = this.#sheetSize();
    this.#centre = [this.#centre[0] - right / width, this.#centre[1] - down / height];
    this.#lay();
  }

  /** Pixels that are not square are drawn as they are in the patient. */
  #sheetSize() {
    const [across, down] = this.pixelSize ?? [1, 1];
    const aspect = (this.size[0] * across) / (this.size[1] * down);
    const width = Math.min(this.#room.width, this.#room.height * aspect) * this.#zoom;
    return [width, width / aspect];
  }

  #lay() {
    const sheet = this.#sheetSize();
    const room = [this.#room.width, this.#room.height];
    if (!sheet[0]) return;
    const corner = [0, 1].map((i) => {
      const margin = Math.min(0.5, room[i] / 2 / sheet[i]);
      this.#centre[i] = Math.min(1 - margin, Math.max(margin, this.#centre[i]));
      return room[i] / 2 - this.#centre[i] * sheet[i];
    });
    const [width, height, left, top] = [...sheet, ...corner].map((length) => `${length}px`);
    Object.assign(this.$("sheet").style, { width, height, left, top });
    this.$("stage").classList.toggle("zoomed", this.#zoom > 1);
    this.#drawScale(sheet[0]);
  }

  /** @param {number} sheetWidth */
  #drawScale(sheetWidth) {
    const bar = this.$("scale");
    bar.hidden = !this.pixelSize;
    if (!this.pixelSize) return;
    const perScreenPixel = (this.size[0] * this.pixelSize[0]) / sheetWidth;
    const longest = SCALE_BAR * perScreenPixel;
    const power = 10 ** Math.floor(Math.log10(longest));
    const length = power * ([5, 2].find((step) => step * power <= longest) ?? 1);
    bar.style.width = `${length / perScreenPixel}px`;
    bar.textContent = inUnits(length);
  }
}
