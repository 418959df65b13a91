// "Where it looked": a colour wash over the parts that speak for a class or a value.
import { element, holding, isPressed, setPressed } from "../dom.js";
import { setText } from "../shared/parts.js";
import { asServerError, call } from "../shared/server.js";

/** @import { EvidenceMap, Schema, Subject, View } from "../types.js" */

export class Evidence {
  hint = "";
  #asked = "";
  /** @type {EvidenceMap | null} the one that has been drawn */
  #map = null;
  /** @type {number | null} the view that the person has turned to; else the one that matters most */
  #view = null;

  /**
   * @param {import("./review-panel.js").Panel} panel
   * @param {import("./views.js").Views} views
   * @param {import("./stage.js").Stage} stage
   * @param {() => void} hintChanged
   */
  constructor(panel, views, stage, hintChanged) {
    const { $ } = panel;
    this.panel = panel;
    this.views = views;
    this.stage = stage;
    this.hintChanged = hintChanged;
    $("look").onclick = () => {
      setPressed($("look"), !isPressed($("look")));
      this.#view = null;
      this.#ask();
    };
    $("look-at").onchange = () => {
      this.#view = null;
      this.#ask();
      $("look").focus(); // gives the keys back to the shortcuts
    };
  }

  /** @returns {Subject | null} what the map is about; null while none is wanted */
  get subject() {
    const { $ } = this.panel;
    if (!isPressed($("look"))) return null;
    return { ...JSON.parse($.select("look-at").value || "{}"), view: this.#view };
  }

  /** @param {Schema} schema */
  setSchema({ concepts, classes }) {
    /** @type {(text: string, subject: Subject) => HTMLOptionElement} */
    const option = (text, subject) => new Option(text, JSON.stringify(subject));
    const ofConcepts = concepts.map(({ name, label }) => option(label, { concept: name }));
    const ofClasses = classes.map((name) => option(name, { class_name: name }));
    this.panel
      .$("look-at")
      .replaceChildren(
        ...(classes.length ? [new Option("The leading class", "{}")] : []),
        holding(element("optgroup", "", "", { label: "Concepts" }), ...ofConcepts),
        holding(element("optgroup", "", "", { label: "Classes" }), ...ofClasses),
      );
  }

  /** @param {string} concept */
  follow(concept) {
    if (!isPressed(this.panel.$("look"))) return;
    this.panel.$.select("look-at").value = JSON.stringify({ concept });
    this.#view = null;
    this.#ask();
  }

  /** Each of a few views gets its map. That would be too slow while scrolling through many. */
  followView() {
    const { index, areMany } = this.views;
    if (areMany || !this.#map || index === this.#map.view) return;
    this.#view = index;
    this.#ask();
  }

  /** Lays the map over its own view, and over no other. */
  place() {
    const { $ } = this.panel;
    const map = this.#map?.view === this.views.index ? this.#map : null;
    $("overlay").hidden = !map;
    if (map) this.stage.place($("frame"), map.seen);
  }

  /**
   * @param {View} view
   * @param {boolean} isNewCase
   */
  update(view, isNewCase) {
    if (isNewCase) this.#view = null;
    if (!view.model) setPressed(this.panel.$("look"), false);
    this.#ask();
  }

  async #ask() {
    const { $, live } = this.panel;
    const target = isPressed($("look")) ? $.select("look-at").value : "";
    const depends = live && [
      live.project,
      live.case,
      live.model?.version,
      live.shown,
      live.shownClass.value,
    ];
    const question = target && JSON.stringify([target, this.#view, depends]);
    if (question === this.#asked) return;
    this.#asked = question;
    $("look-at").hidden = !target;
    $("picture").classList.toggle("grey", Boolean(target)); // so that only the map has colour
    $("legend").hidden = !target;
    $("legend").classList.add("stale"); // it keeps its room, so that the image keeps its size
    this.#map = null;
    for (const id of ["overlay", "png"]) $(id).hidden = true;
    this.#say(target && "Covering each part in turn…");
    const atCase = this.panel.atCase();
    if (!target || !atCase) return;
    const about = { ...atCase, ...this.subject };
    const found = await call("evidence", about).catch(asServerError);
    if (question !== this.#asked) return;
    if (found instanceof Error) return this.#say(found.message);
    this.#draw(found);
  }

  /** @param {EvidenceMap} map */
  #draw(map) {
    const { caption, grid, scale } = map;
    const { $ } = this.panel;
    const canvas = $.canvas("overlay");
    const side = grid.length;
    Object.assign(canvas, { width: side, height: side });
    const pixels = new Uint8ClampedArray(grid.flat(2));
    canvas.getContext("2d")?.putImageData(new ImageData(pixels, side), 0, 0);
    setText($("legend-title"), scale.title);
    $("legend-bar").style.backgroundImage = `linear-gradient(to right, ${scale.colours})`;
    $("legend-ticks").replaceChildren(...scale.ticks.map((tick) => element("span", "", tick)));
    $("legend").classList.remove("stale");
    this.#map = map;
    this.place();
    this.views.turnTo(map.view);
    $("png").hidden = Boolean(this.panel.live?.study); // a file would name the case
    this.#say(caption);
  }

  /** @param {string} hint */
  #say(hint) {
    this.hint = hint;
    this.hintChanged();
  }
}
