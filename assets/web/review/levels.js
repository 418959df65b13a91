// Window, level and channels, for an image that has more values than a screen shows. The server
// draws it, so what is chosen for the project is exactly what the model sees.
import { element, holding } from "../dom.js";
import { button, needsDrawing, setText } from "../shared/parts.js";
import { looks, projectScales, rescaled } from "../shared/pictures.js";
import { asServerError, call } from "../shared/server.js";

/** @import { DisplayScale, LevelsView } from "../types.js" */
/** @typedef {DisplayScale["channels"][number]} Window */

/** @param {number} value */
const rounded = (value) => Number(value.toPrecision(Math.abs(value) < 1000 ? 4 : 8));

export class Levels {
  #project = 0;
  /** @type {LevelsView | null} of the image on the stage */
  #image = null;
  #presets = /** @type {HTMLSelectElement} */ (element("select", "", "", { "aria-label": "Show" }));
  #rows = element("div", "channels");
  #keep = button("Use for the whole project", () => this.#choose(this.#look ?? null), "", {
    title: "Everybody sees such images this way, and so does the model",
  });
  #automatic = button("Make it automatic", () => this.#choose(null));
  #said = element("p", "small", "", { role: "status" });
  /** @type {((window: Window) => void)[]} each shows a channel's window in its row */
  #fill = [];

  /** @param {import("../shared/parts.js").Parts} $ */
  constructor($) {
    this.$ = $;
    const top = holding(element("div", "bar"), this.#presets, this.#keep, this.#automatic);
    this.area = holding(element("div", "", "", { id: "levels" }), top, this.#rows, this.#said);
    $("light-controls").prepend(this.area);
    this.#presets.onchange = () => {
      const window = this.#offered[this.#presets.selectedIndex - 1];
      this.#set(window && this.#windows.map(({ is_shown }) => ({ ...window, is_shown })));
      this.#presets.blur(); // gives the keys back to the shortcuts
    };
    $("light-reset").addEventListener("click", () => this.#set(undefined));
    rescaled.listen(this.area, () => this.#draw());
  }

  get #look() {
    return looks.get(`${this.#project} ${this.#image?.kind}`);
  }

  /** The file's own windows, and then all of its values. */
  get #offered() {
    const { windows, extent } = /** @type {LevelsView} */ (this.#image);
    return [...windows, { low: extent[0], high: extent[1] }];
  }

  /** @returns {Window[]} */
  get #windows() {
    const { kind, own, colours } = /** @type {LevelsView} */ (this.#image);
    const scales = projectScales.get(this.#project)?.scales;
    const scale = this.#look ?? scales?.find((each) => each.kind === kind);
    return scale?.channels ?? colours.map(() => own);
  }

  /**
   * @param {number} project
   * @param {LevelsView | null} image
   */
  show(project, image) {
    [this.#project, this.#image] = [project, image];
    this.$("light-controls").classList.toggle("deep", Boolean(image));
    if (image && needsDrawing(this.#rows, [image.kind, image.colours])) {
      this.#fill = [];
      this.#rows.replaceChildren(...image.colours.flatMap((colour, i) => this.#row(colour, i)));
    }
    this.#draw();
  }

  /**
   * @param {number[]} colour
   * @param {number} channel
   */
  #row(colour, channel) {
    const isOnly = this.#image?.colours.length === 1;
    const step = () => stepOf(/** @type {LevelsView} */ (this.#image));
    const input = (/** @type {object} */ attributes) =>
      /** @type {HTMLInputElement} */ (element("input", "", "", { ...attributes }));
    const tick = input({ type: "checkbox" });
    tick.style.accentColor = `rgb(${colour.map((part) => 200 * part).join(" ")})`;
    const name = holding(element("label"), tick, element("span", "", `Channel ${channel + 1}`));
    const change = (/** @type {Window} */ window) =>
      this.#set(this.#windows.map((each, i) => (i === channel ? window : each)));
    tick.onchange = () => change({ ...this.#windows[channel], is_shown: tick.checked });
    const pairs = ["Level", "Window"].map((what, isWidth) => {
      const about = {
        "aria-label": isOnly ? what : `${what} of channel ${channel + 1}`,
        step: "any",
      };
      const pair = ["range", "number"].map((type) => input({ type, ...about }));
      const take = (/** @type {number} */ value) => {
        const now = this.#windows[channel];
        const [levelNow, widthNow] = levelAndWidth(now, step());
        const [level, width] = isWidth ? [levelNow, value] : [value, widthNow];
        if (!(Number.isFinite(level) && width > step())) return;
        change({
          low: level - width / 2,
          high: level + width / 2 - step(),
          is_shown: now.is_shown,
        });
      };
      pair[0].oninput = () => take(Number(pair[0].valueAsNumber.toPrecision(3)));
      pair[0].onpointerup = () => pair[0].blur();
      pair[1].onchange = () => take(pair[1].valueAsNumber);
      return { pair, group: holding(element("div", "bar"), element("span", "", what), ...pair) };
    });
    this.#fill.push((window) => {
      const [least, most] = /** @type {LevelsView} */ (this.#image).extent;
      tick.checked = window.is_shown ?? true;
      const [level, width] = levelAndWidth(window, step());
      const spans = [
        [level, least, most],
        [width, 0, 2 * (most - least)],
      ];
      for (const [i, [value, min, max]] of spans.entries()) {
        const [slider, field] = pairs[i].pair;
        if (!slider.matches(":active")) {
          Object.assign(slider, { min: Math.min(min, value), max: Math.max(max, value), value });
        }
        if (!field.matches(":focus")) field.value = String(value);
      }
    });
    return [isOnly ? element("span") : name, ...pairs.map(({ group }) => group)];
  }

  #draw() {
    const image = this.#image;
    this.$("light").classList.toggle("adjusted", Boolean(this.#look));
    if (!image) return;
    const [windows, known] = [this.#windows, projectScales.get(this.#project)];
    for (const [channel, fill] of this.#fill.entries()) fill(windows[channel]);
    const names = [
      "As the project shows it",
      ...image.windows.map((each, i) => `File's window ${i + 1}: ${described(each, image)}`),
      "All of this image's values",
      "Your own",
    ];
    if (needsDrawing(this.#presets, names)) {
      this.#presets.replaceChildren(...names.map((name) => new Option(name)));
      this.#presets.options[names.length - 1].hidden = true;
    }
    const preset = this.#offered.findIndex(({ low, high }) =>
      windows.every((each) => each.low === low && each.high === high),
    );
    this.#presets.selectedIndex = this.#look ? (preset < 0 ? names.length - 1 : preset + 1) : 0;
    this.#keep.hidden = !(this.#look && known?.mayChoose);
    this.#automatic.hidden = !(
      known?.mayChoose &&
      known.chosen.includes(image.kind) &&
      !this.#look
    );
  }

  /**
   * It stays from case to case, as on a reading station.
   * @param {Window[] | undefined} channels
   */
  #set(channels) {
    const kind = this.#image?.kind;
    if (!kind) return;
    const key = `${this.#project} ${kind}`;
    if (channels) looks.set(key, /** @type {DisplayScale} */ ({ kind, channels }));
    else looks.delete(key);
    setText(this.#said, "");
    rescaled.emit();
  }

  /** @param {DisplayScale | null} scale */
  async #choose(scale) {
    const [project, kind] = [this.#project, this.#image?.kind ?? ""];
    try {
      projectScales.set(project, await call("display-scale", { project, kind, scale }));
      this.#set(undefined);
      setText(this.#said, "Saved. Everybody sees such images this way now, and so does the model.");
    } catch (error) {
      setText(this.#said, asServerError(error).message);
    }
  }
}

/**
 * DICOM's level and window count the whole values at both ends. That makes no sense for a narrow
 * range, such as 0 to 1.
 * @param {LevelsView} image
 */
function stepOf({ own }) {
  return own.high - own.low > 20 ? 1 : 0;
}

/**
 * @param {Window} window
 * @param {number} step
 */
function levelAndWidth({ low, high }, step) {
  return [rounded((low + high + step) / 2), rounded(high - low + step)];
}

/**
 * @param {Window} window
 * @param {LevelsView} image
 */
function described(window, image) {
  const [level, width] = levelAndWidth(window, stepOf(image));
  return `level ${level}, window ${width}`;
}
