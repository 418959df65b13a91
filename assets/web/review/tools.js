// What the pointer and the keys do on the image: move it, draw a frame, or measure.
import { setPressed } from "../dom.js";
import { inUnits } from "./stage.js";

/** @import { Box } from "../types.js" */
/** @import { Point, Stage } from "./stage.js" */
/** @typedef {"crop" | "draw-region" | "move-region" | "measure"} Tool the id of its button */

/** @type {Tool[]} */
const TOOLS = ["crop", "draw-region", "move-region", "measure"];
const SMALLEST = 4; // pixels a side
/** @type {Record<string, Point>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
/** @type {Record<string, number>} */
const GROWTH = { "+": 1, "=": 1, "-": -1 };
const BY_KEYS = "Or use the arrow keys, + and −, then Enter.";
const HINTS = {
  crop: `Drag round what the model should see. ${BY_KEYS}`,
  "pick-cell": `Drag round the cell that is meant. The model then frames it. ${BY_KEYS}`,
  "draw-region": `Drag round a part to make it a case of its own. ${BY_KEYS}`,
  "move-region": `Drag round where this region should be. ${BY_KEYS}`,
  measure: "Drag from one point to another.",
};

export class Tools {
  /** @type {Tool | null} */
  active = null;
  hint = "";
  /** Whether a crop only says which cell the model is to frame. */
  picksCell = false;
  /** @type {Box | null} the open case's, which the keys move */
  region = null;
  /** @type {Box | null} */
  #draft = null;
  /** @type {((millimetres: number) => void) | null} takes the next length that is measured */
  #takeLength = null;
  #length = 0;

  /**
   * @param {import("../shared/parts.js").Parts} $
   * @param {Stage} stage
   * @param {{ drawn(tool: Tool, box: Box): void, changed(): void }} listener
   */
  constructor($, stage, listener) {
    this.$ = $;
    this.stage = stage;
    this.listener = listener;
    this.offered = TOOLS.filter((tool) => $(tool));
    for (const tool of this.offered) $(tool).onclick = () => this.#press(tool);
    $("zoom-in").onclick = () => stage.zoomBy(1.5);
    $("zoom-out").onclick = () => stage.zoomBy(1 / 1.5);
    $("stage").onwheel = (event) => {
      event.preventDefault();
      stage.zoomBy(event.deltaY < 0 ? 1.2 : 1 / 1.2, stage.pointAt(event));
    };
    $("stage").onpointerdown = (event) => this.#drag(event);
    $("stage").onkeydown = (event) => this.#key(event);
  }

  /**
   * @param {Tool | null} tool
   * @param {boolean} [takesFocus]
   */
  choose(tool, takesFocus = true) {
    const { $ } = this;
    this.active = tool;
    this.hint = tool ? HINTS[tool === "crop" && this.picksCell ? "pick-cell" : tool] : "";
    this.#draft = null;
    this.#takeLength = null;
    $("draft").hidden = true;
    for (const path of $("line").children) path.removeAttribute("d");
    for (const each of this.offered) setPressed($(each), each === tool);
    $("stage").classList.toggle("drawing", tool !== null);
    if (tool && takesFocus) $("stage").focus();
    this.listener.changed();
  }

  /** Drops what was drawn on the view before. The ruler stays in hand, for the same question. */
  leaveView() {
    const keepsRuler = this.active === "measure" && Boolean(this.stage.pixelSize);
    const take = this.#takeLength;
    this.choose(keepsRuler ? "measure" : null, false);
    if (keepsRuler) this.#takeLength = take;
  }

  /**
   * Takes up the ruler, and hands over each length until another tool is chosen.
   * @param {string} what is to be measured
   * @param {(millimetres: number) => void} take
   */
  measureFor(what, take) {
    const hasScale = Boolean(this.stage.pixelSize);
    this.choose(hasScale ? "measure" : null);
    this.#takeLength = hasScale ? take : null;
    this.hint = hasScale ? `${what}: drag from one end to the other.` : "This view has no scale.";
    this.listener.changed();
  }

  /** @param {Tool} tool */
  #press(tool) {
    if (this.active === tool) this.#finish();
    else this.choose(tool);
  }

  #finish() {
    const tool = this.active;
    const box = this.#draft;
    this.choose(null);
    if (tool && box) this.listener.drawn(tool, box);
  }

  /** @param {number[]} edges */
  #propose(edges) {
    const inside = edges.map((x, i) =>
      Math.round(Math.min(this.stage.size[i % 2], Math.max(0, x))),
    );
    const [left, top, right, bottom] = inside;
    if (right - left < SMALLEST || bottom - top < SMALLEST) return;
    this.#draft = [left, top, right, bottom];
    this.stage.place(this.$("draft"), this.#draft);
    this.$("draft").hidden = false;
  }

  /**
   * @param {Point} from
   * @param {Point} to
   */
  #measure(from, to) {
    const [across, down] = this.stage.pixelSize ?? [0, 0];
    const [x0, y0, x1, y1] = this.stage.shares([...from, ...to]);
    for (const path of this.$("line").children) path.setAttribute("d", `M${x0} ${y0}L${x1} ${y1}`);
    const length = Math.hypot((to[0] - from[0]) * across, (to[1] - from[1]) * down);
    this.#length = length;
    this.hint = `Length: ${inUnits(length)}`;
    this.listener.changed();
  }

  /** @param {PointerEvent} start */
  #drag(start) {
    const stage = this.$("stage");
    const isOnControl = /** @type {Element} */ (start.target).closest("#light-controls");
    if (isOnControl || start.button !== 0) return;
    const from = this.stage.pointAt(start);
    let last = start;
    this.#length = 0;
    stage.onpointermove = (event) => {
      if (!event.buttons) return;
      const hasMoved = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) > 3;
      if (hasMoved) stage.setPointerCapture(start.pointerId); // until then it may be a click
      const to = this.stage.pointAt(event);
      if (this.active === "measure") {
        this.#measure(from, to);
      } else if (this.active) {
        const lower = [0, 1].map((i) => Math.min(from[i], to[i]));
        const upper = [0, 1].map((i) => Math.max(from[i], to[i]));
        this.#propose([...lower, ...upper]);
      } else {
        this.stage.panBy(event.clientX - last.clientX, event.clientY - last.clientY);
      }
      last = event;
    };
    stage.onpointerup = () => {
      stage.onpointermove = null;
      stage.onpointerup = null;
      if (this.#draft) this.#finish();
      else if (this.#length && stage.hasPointerCapture(start.pointerId))
        this.#takeLength?.(this.#length);
    };
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    if (event.target !== this.$("stage") || event.ctrlKey || event.metaKey) return;
    const [right, down] = ARROWS[event.key] ?? [0, 0];
    const growth = GROWTH[event.key] ?? 0;
    if (this.active && event.key === "Enter") {
      this.#finish();
    } else if (this.active && event.key === "Escape") {
      this.choose(null);
    } else if (!right && !down && !growth) {
      return;
    } else if (this.active && this.active !== "measure") {
      const [width, height] = this.stage.size;
      const middle = [width / 4, height / 4, (3 * width) / 4, (3 * height) / 4];
      const box = this.#draft ?? (this.active === "move-region" ? this.region : null) ?? middle;
      const step = Math.max(1, Math.min(width, height) / 40);
      const shift = [right - growth, down - growth, right + growth, down + growth];
      this.#propose(box.map((edge, i) => edge + step * shift[i]));
    } else if (growth) {
      this.stage.zoomBy(1.5 ** growth);
    } else {
      this.stage.panBy(-30 * right, -30 * down);
    }
    event.preventDefault();
  }
}
