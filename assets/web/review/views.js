// A case's views: a few side by side, and many behind a slider. One is on the stage, where the tools
// work, and a click, the wheel or a key brings another there.
import { element, holding } from "../dom.js";
import { needsDrawing, setText } from "../shared/parts.js";
import { loadPicture, rescaled } from "../shared/pictures.js";
import { asServerError, call } from "../shared/server.js";
import { zoomFor } from "./stage.js";

/** @import { Box, ImageFacts, Scan, ShownView } from "../types.js" */
/** @typedef {{ view: ShownView, picture: string | null }} Loaded */

const FEW = 4;
const WHEEL_STEP = 40; // pixels of scrolling for each view
/** @type {Record<string, number>} */
const STEPS = { PageDown: 1, PageUp: -1, ".": 1, ",": -1 };
const TYPED_IN = "textarea, select, input:not([type=range])";

export class Views {
  /** Of the view on the stage, counting from 0. */
  index = 0;
  /** @type {Loaded | null} that view */
  current = null;
  /** @type {Scan | null} */
  #scan = null;
  #project = 0;
  #wanted = 0;
  #isLoading = false;
  #isOutdated = false; // the picture on the stage is on an earlier scale
  #scrolled = 0;
  /** @type {Map<string, Promise<ImageFacts>>} by image */
  #facts = new Map();
  #area = element("div", "", "", { id: "views" });
  #slider = /** @type {HTMLInputElement} */ (
    element("input", "grow", "", { type: "range", min: 1, "aria-label": "View" })
  );
  #place = element("span", "small", "", { id: "view-place" });
  #bar = element("div", "bar", "", {
    id: "scrolling",
    hidden: "",
    title: "Scroll, or press Page Up and Page Down. Ctrl and the wheel zoom.",
  });

  /**
   * @param {import("../shared/parts.js").Parts} $
   * @param {(isSameView: boolean) => void} turned called when another picture is on the stage
   * @param {boolean} [isWhole] whether a small region is shown with all of its image
   */
  constructor($, turned, isWhole = false) {
    this.isWhole = isWhole;
    this.stage = $("stage");
    this.turned = turned;
    this.stage.replaceWith(this.#area, holding(this.#bar, this.#place, this.#slider));
    this.#area.append(this.stage);
    this.#slider.oninput = () => this.turnTo(this.#slider.valueAsNumber - 1);
    this.#slider.onpointerup = () => this.#slider.blur(); // gives the keys back to the shortcuts
    this.#area.addEventListener("wheel", (event) => this.#scroll(event), true);
    const listener = (/** @type {KeyboardEvent} */ event) =>
      this.stage.isConnected ? this.#key(event) : removeEventListener("keydown", listener);
    addEventListener("keydown", listener);
    rescaled.listen(this.#area, () => {
      if (!(this.#scan?.levels || this.current?.view.levels)) return;
      this.#isOutdated = true;
      this.turnTo(this.#wanted);
    });
  }

  get count() {
    return 1 + (this.#scan?.furtherViews.length ?? 0);
  }

  get areMany() {
    return this.count > FEW;
  }

  /**
   * Shows a case. The view on the stage stays, unless the case or its views are others.
   * @param {number} project
   * @param {Scan} scan
   * @param {string | null} picture the URL of its first view
   * @returns {boolean} whether it has gone back to the first view
   */
  show(project, scan, picture) {
    const isNew = needsDrawing(this.#area, [project, scan.number, scan.image, scan.furtherViews]);
    [this.#project, this.#scan] = [project, scan];
    if (isNew) {
      [this.index, this.#wanted] = [0, 0];
      this.#facts = new Map();
      this.#lay();
    }
    if (!this.index) this.current = { view: scan, picture };
    return isNew;
  }

  /**
   * Views that are passed while another loads are skipped, so the stage keeps up with the wheel.
   * @param {number} index
   */
  async turnTo(index) {
    this.#wanted = Math.max(0, Math.min(this.count - 1, index));
    if (this.#isLoading) return;
    this.#isLoading = true;
    while (this.#wanted !== this.index || this.#isOutdated) {
      const [wanted, facts] = [this.#wanted, this.#facts];
      const isSameView = wanted === this.index;
      this.#isOutdated = false;
      const loaded = await this.#load(wanted);
      if (facts !== this.#facts) continue; // another case has been opened
      const ahead = wanted + Math.sign(wanted - this.index);
      [this.index, this.current] = [wanted, loaded];
      if (isSameView) this.#lay();
      else this.#mark();
      this.turned(isSameView);
      if (this.#wanted === wanted && ahead >= 0 && ahead < this.count) this.#load(ahead);
    }
    this.#isLoading = false;
  }

  /**
   * @param {number} index
   * @returns {Promise<Loaded>}
   */
  async #load(index) {
    const [project, scan] = [this.#project, /** @type {Scan} */ (this.#scan)];
    const [image, box] = index ? scan.furtherViews[index - 1] : [scan.image, scan.box];
    const pixels = index && scan.size ? scan.size[0] * scan.size[1] : undefined;
    const [facts, picture] = await Promise.all([
      index ? this.#factsOf(image) : scan,
      loadPicture({ kind: "image", image, pixels }, project).catch(() => null),
    ]);
    return { view: { ...facts, box }, picture: facts.missing ? null : picture };
  }

  /** @param {string} image */
  #factsOf(image) {
    const known = this.#facts;
    const facts =
      known.get(image) ??
      call("image-facts", { project: this.#project, image }).catch((error) => {
        known.delete(image);
        return {
          image,
          size: null,
          missing: asServerError(error).message,
          pixelSize: null,
          masks: [],
          levels: null,
        };
      });
    known.set(image, facts);
    return facts;
  }

  #lay() {
    const { count } = this;
    const areFew = count > 1 && !this.areMany;
    for (const pane of this.#area.querySelectorAll(".pane")) pane.remove();
    this.#area.classList.toggle("few", areFew);
    for (let index = 0; areFew && index < count; index++) this.#area.append(this.#pane(index));
    this.#bar.hidden = !this.areMany;
    this.#slider.max = String(count);
    this.#mark();
  }

  /** @param {number} index */
  #pane(index) {
    const about = { "aria-label": `Work on view ${index + 1}`, "data-view": index + 1 };
    const pane = element("button", "pane", "", { ...about, title: about["aria-label"] });
    pane.style.order = String(index);
    pane.onclick = () => this.turnTo(index);
    this.#load(index).then(({ view: { size, box, missing }, picture }) => {
      if (size && picture)
        pane.append(outlined(picture, size, box, this.isWhole ? 1 : zoomFor(size, box)));
      else pane.textContent = missing || "The image could not be loaded.";
    });
    return pane;
  }

  /** The stage takes the place of its view's pane. */
  #mark() {
    const { index, stage } = this;
    stage.style.order = String(index);
    stage.dataset.view = String(index + 1);
    for (const [i, pane] of this.#area.querySelectorAll(".pane").entries()) {
      pane.toggleAttribute("hidden", i === index);
    }
    if (this.#wanted === index) this.#slider.value = String(index + 1);
    setText(this.#place, `View ${index + 1} of ${this.count}`);
  }

  /** @param {WheelEvent} event */
  #scroll(event) {
    if (!this.areMany || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    event.stopPropagation();
    this.#scrolled += event.deltaMode ? WHEEL_STEP * event.deltaY : event.deltaY;
    if (Math.abs(this.#scrolled) < WHEEL_STEP) return;
    this.turnTo(this.#wanted + Math.sign(this.#scrolled));
    this.#scrolled = 0;
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const target = /** @type {Element} */ (event.composedPath()[0]);
    const isElsewhere = target.closest("dialog") !== this.stage.closest("dialog");
    if (this.count < 2 || !STEPS[event.key] || isElsewhere || target.matches(TYPED_IN)) return;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    this.turnTo(this.#wanted + STEPS[event.key]);
  }
}

/**
 * Returns a picture that fits whatever holds it, with its region outlined.
 * @param {string} picture its URL
 * @param {[number, number]} size
 * @param {Box | null} box
 * @param {number} zoom towards the region
 */
function outlined(picture, size, box, zoom) {
  const [width, height] = size;
  const corner = size.map((side, i) => {
    const middle = box ? (box[i] + box[i + 2]) / 2 : 0;
    return Math.max(0, Math.min(side - side / zoom, middle - side / zoom / 2));
  });
  const viewBox = [...corner, width / zoom, height / zoom].join(" ");
  /** @type {(tag: string, attributes: object) => Element} */
  const shape = (tag, attributes) => {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
    return node;
  };
  const svg = shape("svg", { viewBox, "aria-hidden": true });
  svg.append(shape("image", { href: picture, width, height }));
  if (box) {
    const [x, y, right, bottom] = box;
    svg.append(shape("rect", { x, y, width: right - x, height: bottom - y }));
  }
  return svg;
}
