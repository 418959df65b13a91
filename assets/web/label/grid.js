// One question over a grid of images: fix the wrong ones, and confirm the rest.
import { element, holding } from "../dom.js";
import { counted, setText } from "../shared/parts.js";
import { ofCase, showPicture } from "../shared/pictures.js";
import { CANT_TELL, Chooser } from "./chooser.js";
import { arrange, SIDE } from "./layout.js";

/** @import { CaseRef } from "../types.js" */
/** @import { Labelling } from "./label.js" */
/** @import { Ask, Fix, GridScreen } from "./types.js" */

const GLANCE = 700; // ms that an image must have been in sight before Enter counts for it
const MOSTLY = 0.8; // of an image that must have been in sight
const CLOSER = [1, 1.5, 2];
const HUES = [215, 35, 285, 95, 345, 185, 58];

class Tile {
  isLoaded = false;
  hasFailed = false;
  isInSight = false;
  seenFrom = Infinity;

  /**
   * @param {Ask} ask
   * @param {number} place
   */
  constructor({ ref, predicted }, place) {
    this.ref = ref;
    this.predicted = predicted ?? undefined;
    this.stage = element("div", "stage");
    this.caption = element("p", "clip");
    const attributes = { role: "option", id: `tile-${place}`, "data-case": ref.number };
    this.node = holding(element("div", "tile", "", attributes), this.stage, this.caption);
  }

  noteSight() {
    if (!this.isLoaded || !this.isInSight) return;
    this.seenFrom = Math.min(this.seenFrom, performance.now());
  }
}

export class Grid {
  keys = "Arrows move · a digit fixes · Space enlarges · q another question";
  #focus = 0;
  #columns = 1;
  #since = performance.now();
  #sight = new IntersectionObserver((entries) => this.#see(entries), { threshold: MOSTLY });
  #size = new ResizeObserver(() => this.#fit());

  /**
   * @param {Labelling} labelling
   * @param {GridScreen} screen
   */
  constructor(labelling, screen) {
    const { $ } = labelling;
    const { question } = screen;
    this.labelling = labelling;
    this.screen = screen;
    this.question = question;
    this.tiles = screen.asks.map((ask, i) => new Tile(ask, i));
    this.title = question.label;
    const why = this.tiles.some((tile) => tile.predicted)
      ? "The model is unsure of these. Fix the wrong ones, then confirm them all as your answers."
      : "The model has no values for these yet. Give each one its value, then confirm.";
    this.chooser = new Chooser(question, (value) => this.#fix({ value }));
    this.why = question.definition || why; // the line beside the question
    $("grid-values").replaceChildren(this.chooser.node);
    if (question.definition) $("grid-values").append(element("p", "small", why));
    $("closer").onclick = () => this.#magnify(1);
    this.#magnify(0);
    $("tiles").replaceChildren(...this.tiles.map(({ node }) => node));
    $("leave-out").onclick = () => this.#fix({});
    $("confirm").onclick = () => this.#confirm();
    setText($("leave-out-key"), this.chooser.isTypedFor ? "Delete" : "x");
    this.#tint();
    this.#fit();
    this.#size.observe($("tiles"));
    labelling.drawEyeTo($("title"), question);
    this.#goTo(screen.fixes.at(-1)?.tile ?? 0);
    this.#showPictures();
  }

  get ref() {
    return this.tiles[this.#focus].ref;
  }

  get canGoBack() {
    return this.screen.fixes.length > 0;
  }

  /** Neighbouring groups get different colours, and a value keeps its own from screen to screen. */
  #tint() {
    const names = this.question.values;
    const present = [...new Set(this.tiles.map(({ predicted }) => predicted))];
    const order = names.length <= HUES.length ? names : present;
    for (const { node, predicted } of this.tiles) {
      if (!predicted) continue;
      node.style.setProperty("--hue", String(HUES.at(order.indexOf(predicted) % HUES.length)));
    }
  }

  /** @param {number} steps */
  #magnify(steps) {
    const { $, kept } = this.labelling;
    kept.closer = (kept.closer + steps) % CLOSER.length;
    $("tiles").style.setProperty("--closer", String(CLOSER[kept.closer]));
    setText($("closer-text"), `${CLOSER[kept.closer]}×`);
  }

  #fit() {
    this.#columns = arrange(this.labelling.$("tiles"), this.tiles.length);
  }

  async #showPictures() {
    const shown = this.tiles.map(async (tile, place) => {
      tile.node.onclick = () => this.#goTo(place);
      tile.node.ondblclick = () => this.labelling.enlarge();
      this.#sight.observe(tile.stage);
      const outcome = await showPicture(tile.stage, ofCase("region", tile.ref, SIDE.grid));
      if (this.labelling.view !== this) return;
      tile.isLoaded = outcome === "shown";
      tile.hasFailed = !tile.isLoaded;
      tile.noteSight();
      this.#draw();
    });
    await Promise.all(shown);
    if (this.labelling.view === this) this.labelling.readyIn(GLANCE);
  }

  /** @param {IntersectionObserverEntry[]} entries */
  #see(entries) {
    for (const { target, intersectionRatio } of entries) {
      const tile = this.tiles.find(({ stage }) => stage === target);
      if (!tile) continue;
      tile.isInSight = intersectionRatio >= MOSTLY;
      tile.noteSight();
    }
    this.#draw();
  }

  /** @param {number} place */
  #fixOf(place) {
    return this.screen.fixes.findLast(({ tile }) => tile === place);
  }

  /**
   * Undefined if it has none, or is left out.
   * @param {number} place
   */
  #valueOf(place) {
    const fix = this.#fixOf(place);
    return fix ? fix.value : this.tiles[place].predicted;
  }

  /** @param {number} place */
  #isLeftOut(place) {
    const fix = this.#fixOf(place);
    return this.tiles[place].hasFailed || (fix !== undefined && fix.value === undefined);
  }

  /** @param {number} place */
  #describe(place) {
    const value = this.#valueOf(place);
    if (this.#isLeftOut(place)) return "left out";
    return value === undefined ? "no value yet" : (value ?? CANT_TELL);
  }

  /** The places of the images that confirming would answer. */
  #confirmable() {
    const isSeen = (/** @type {Tile} */ tile) => tile.seenFrom < Infinity;
    return this.tiles.flatMap((tile, i) =>
      isSeen(tile) && this.#valueOf(i) !== undefined ? i : [],
    );
  }

  #draw() {
    const { $ } = this.labelling;
    for (const [i, { node, caption, predicted }] of this.tiles.entries()) {
      const value = this.#valueOf(i);
      const isFixed = value !== undefined && value !== predicted;
      node.classList.toggle("fixed", isFixed);
      node.classList.toggle("blank", value === undefined);
      node.classList.toggle("left-out", this.#isLeftOut(i));
      node.setAttribute("aria-selected", String(i === this.#focus));
      setText(caption, `${isFixed ? "✓ " : ""}${this.#describe(i)}`);
    }
    this.chooser.highlight(this.#valueOf(this.#focus));
    setText($("focused"), `Case ${this.ref.number}: ${this.#describe(this.#focus)}`);
    const count = this.#confirmable().length;
    const all = this.tiles.length;
    setText($("confirm-text"), count === all ? `Confirm all ${all}` : `Confirm ${count} of ${all}`);
  }

  /** @param {number} place */
  #goTo(place) {
    if (place < 0 || place >= this.tiles.length) return;
    const { $ } = this.labelling;
    const { node, ref } = this.tiles[place];
    this.#focus = place;
    node.scrollIntoView({ block: "nearest" });
    $("tiles").setAttribute("aria-activedescendant", node.id);
    showPicture($("large"), ofCase("region", ref, SIDE.grid));
    this.#draw();
  }

  /** @param {Omit<Fix, "tile">} change */
  #fix(change) {
    const place = this.#focus;
    const tile = this.tiles[place];
    const isLeavingOut = change.value === undefined;
    if (!tile.isLoaded && !isLeavingOut) return;
    if (isLeavingOut && this.#isLeftOut(place)) {
      this.screen.fixes = this.screen.fixes.filter((fix) => fix.tile !== place || "value" in fix);
    } else {
      this.screen.fixes.push({ tile: place, ...change });
    }
    this.#keep();
    if (!tile.predicted) this.#goTo(place + 1); // each needs a value, so they are gone through
  }

  #keep() {
    this.#countTime();
    this.labelling.tell("");
    this.labelling.keep();
    this.#draw();
  }

  #countTime() {
    const now = performance.now();
    this.screen.seconds += (now - this.#since) / 1000;
    this.#since = now;
  }

  #confirm() {
    const { labelling, screen, tiles } = this;
    const places = this.#confirmable();
    const leftOut = tiles.filter((_, i) => this.#isLeftOut(i));
    const isUnseen = (/** @type {number} */ i) => performance.now() - tiles[i].seenFrom < GLANCE;
    if (places.some((i) => isUnseen(i) && !this.#fixOf(i))) {
      return labelling.tell("These images have only just appeared. Look at them, then confirm.");
    }
    if (!places.length && !leftOut.length) {
      return labelling.tell("There is nothing to confirm yet: no image on the screen has a value.");
    }
    this.#countTime();
    screen.sent = this.#send(places);
    labelling.leaveOut(
      leftOut.map(({ ref }) => ref),
      screen.question.id,
    );
    labelling.finish();
    const missed = tiles.filter((tile, i) => tile.seenFrom === Infinity && !this.#isLeftOut(i));
    const unrecorded = `Nothing was recorded for ${counted(missed.length, "image")} that you had not seen.`;
    if (missed.length) labelling.tell(unrecorded);
  }

  /**
   * One action for all the images that share a value.
   * @param {number[]} places
   */
  #send(places) {
    const { question, modelVersion, seconds } = this.screen;
    /** @type {Map<string, { value: string | null, saw_model: boolean, cases: CaseRef[] }>} */
    const alike = new Map();
    for (const place of places) {
      const { ref, predicted } = this.tiles[place];
      const said = { value: this.#valueOf(place) ?? null, saw_model: predicted !== undefined };
      const key = JSON.stringify(said);
      alike.set(key, { ...said, cases: [...(alike.get(key)?.cases ?? []), ref] });
    }
    const { name, edition } = question;
    const shared = { question: name, edition, model_version: modelVersion };
    return Array.from(alike.values(), (said) => {
      const answer = { ...shared, ...said, seconds: seconds / places.length };
      const key = this.labelling.send({ kind: "answer", reason: "grid", ...answer });
      return { key, cases: said.cases };
    });
  }

  /** @param {KeyboardEvent} event */
  press({ key }) {
    const across = this.#columns;
    const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[key];
    if (step) this.#goTo(this.#focus + step);
    else if (key === "Enter") this.#confirm();
    else if (key === "+" || key === "=") this.#magnify(1);
    else if (key === "x" || key === "Delete") this.#fix({});
    else return false;
    return true;
  }

  goBack() {
    const fix = this.screen.fixes.pop();
    this.#keep();
    if (fix) this.#goTo(fix.tile);
  }

  close() {
    this.#sight.disconnect();
    this.#size.disconnect();
  }
}
