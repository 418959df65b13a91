// One question over a grid of images: fix the wrong ones, and confirm the rest.
import { element } from "../dom.js";
import { counted, needsDrawing, setText } from "../shared/parts.js";
import { ofCase, showPicture } from "../shared/pictures.js";
import { chooserFor, inWords, isSame } from "./fields.js";
import { arrange, SIDE } from "./layout.js";

/** @import { CaseRef } from "../types.js" */
/** @import { Labelling } from "./label.js" */
/** @import { Ask, Fix, Given, GridScreen } from "./types.js" */
/**
 * @typedef {object} Looking
 * @property {HTMLElement} caption
 * @property {string | string[] | undefined} predicted
 * @property {number} seenFrom when its picture was first in sight
 * @property {boolean} [isLoaded]
 * @property {boolean} [hasFailed]
 *
 * @typedef {import("../shared/tiles.js").Tile & Looking} GridTile
 */

const GLANCE = 700; // ms that an image must have been in sight before Enter counts for it
const MOSTLY = 0.8; // of an image that must have been in sight
const CLOSER = [1, 1.5, 2];
const HUES = [215, 35, 285, 95, 345, 185, 58];

export class Grid {
  #since = performance.now();
  #sight = new IntersectionObserver((entries) => this.#see(entries), { threshold: MOSTLY });
  #size = new ResizeObserver(() => this.#fit());

  /**
   * @param {Labelling} labelling
   * @param {GridScreen} screen
   */
  constructor(labelling, screen) {
    const { $, tiles } = labelling;
    const { question, asks, fixes } = screen;
    this.labelling = labelling;
    this.screen = screen;
    this.question = question;
    /** @type {GridTile[]} */
    this.tiles = [];
    tiles.redraw(() => asks.map((ask) => this.#addTile(ask)));
    this.title = question.label;
    this.why = asks.some((ask) => ask.predicted)
      ? "The model has suggested these. Click a wrong one and correct it, then confirm them as your answers."
      : "Answer for each image in turn, then confirm.";
    if (labelling.sought)
      this.why = `The likeliest to have “${labelling.sought}”. Correct the wrong ones, then confirm.`;
    this.chooser = chooserFor(question, (value) => this.fix({ value }), { waits: false });
    const definition = element("p", "definition", question.definition);
    $("grid-values").replaceChildren(this.chooser.node, definition);
    $("closer").onclick = () => this.magnify(1);
    this.magnify(0);
    $("leave-out").onclick = (event) => event.detail > 1 || this.fix({});
    $("confirm").onclick = (event) => event.detail > 1 || this.confirm();
    setText($("leave-out-key"), this.chooser.isTypedFor ? "Delete" : "x");
    this.#tint();
    this.#goTo(fixes.at(-1)?.tile ?? 0);
    this.draw();
    this.#fit();
    this.#size.observe($("tiles"));
    labelling.drawEyeTo($("title"), question);
    this.#awaitPictures();
  }

  /** @param {Ask} ask */
  #addTile({ ref, predicted }) {
    const tile = this.labelling.tiles.make(ref, ofCase("region", ref, SIDE.grid));
    const caption = tile.node.appendChild(element("p"));
    tile.node.ondblclick = () => this.labelling.enlarge();
    this.tiles.push({ ...tile, caption, predicted: predicted ?? undefined, seenFrom: Infinity });
    return tile.node;
  }

  /** The place of the outlined tile. */
  get #focus() {
    return this.tiles.findIndex(({ node }) => node === this.labelling.tiles.current?.node);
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
    const present = [...new Set(this.tiles.map(({ predicted }) => String(predicted)))];
    const order = names.length <= HUES.length && this.question.kind !== "several" ? names : present;
    for (const { node, predicted } of this.tiles) {
      if (!predicted) continue;
      node.style.setProperty(
        "--hue",
        String(HUES.at(order.indexOf(String(predicted)) % HUES.length)),
      );
    }
  }

  /** @param {number} steps */
  magnify(steps) {
    const { $, kept } = this.labelling;
    kept.closer = (kept.closer + steps) % CLOSER.length;
    $("tiles").style.setProperty("--closer", String(CLOSER[kept.closer]));
    setText($("closer-text"), `${CLOSER[kept.closer]}×`);
  }

  #fit() {
    arrange(this.labelling.$("tiles"), this.tiles.length);
  }

  async #awaitPictures() {
    const shown = this.tiles.map(async (tile) => {
      const outcome = await tile.shown;
      if (this.labelling.view !== this) return;
      tile.isLoaded = outcome === "shown";
      tile.hasFailed = !tile.isLoaded;
      if (tile.isLoaded) this.#sight.observe(tile.stage);
      else this.draw();
    });
    await Promise.all(shown);
    // Tiles count as seen from the frame in which they are drawn.
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    if (this.labelling.view === this) this.labelling.readyIn(GLANCE);
  }

  /** @param {IntersectionObserverEntry[]} entries */
  #see(entries) {
    for (const { target, intersectionRatio, time } of entries) {
      const tile = this.tiles.find(({ stage }) => stage === target);
      if (tile && intersectionRatio >= MOSTLY) tile.seenFrom = Math.min(tile.seenFrom, time);
    }
    if (this.labelling.view === this) this.draw();
  }

  /** @param {number} place */
  #fixOf(place) {
    return this.screen.fixes.findLast(({ tile }) => tile === place);
  }

  /**
   * Undefined if it has none, is left out, or has nothing to describe.
   * @param {number} place
   */
  #valueOf(place) {
    const fix = this.#fixOf(place);
    return fix ? fix.value : this.tiles[place].predicted;
  }

  /** @param {number} place */
  #isLeftOut(place) {
    const fix = this.#fixOf(place);
    return (
      this.tiles[place].hasFailed || (fix !== undefined && fix.value === undefined && !fix.isEmpty)
    );
  }

  /** @param {number} place */
  #describe(place) {
    const value = this.#valueOf(place);
    if (this.#isLeftOut(place)) return "left out";
    if (this.#fixOf(place)?.isEmpty) return "nothing to describe";
    return value === undefined ? "no answer yet" : inWords(value);
  }

  /** The places of the images that confirming would answer. */
  #confirmable() {
    const isSeen = (/** @type {GridTile} */ tile) => tile.seenFrom < Infinity;
    return this.tiles.flatMap((tile, i) =>
      isSeen(tile) && (this.#valueOf(i) !== undefined || this.#fixOf(i)?.isEmpty) ? i : [],
    );
  }

  draw() {
    const { $ } = this.labelling;
    for (const [i, { node, caption, predicted }] of this.tiles.entries()) {
      const value = this.#valueOf(i);
      const isEmpty = Boolean(this.#fixOf(i)?.isEmpty);
      const isFixed = isEmpty || (value !== undefined && !isSame(value, predicted));
      node.classList.toggle("fixed", isFixed);
      node.classList.toggle("blank", value === undefined && !isEmpty);
      node.classList.toggle("left-out", this.#isLeftOut(i));
      setText(caption, `${isFixed ? "✓ " : ""}${this.#describe(i)}`);
    }
    this.chooser.highlight(this.#valueOf(this.#focus));
    const large = ofCase("region", this.ref, SIDE.grid);
    if (needsDrawing($("large"), large)) showPicture($("large"), large, "The outlined image");
    this.labelling.drawBack();
    const count = this.#confirmable().length;
    const all = this.tiles.length;
    setText($("confirm-text"), count === all ? `Confirm all ${all}` : `Confirm ${count} of ${all}`);
  }

  /** @param {number} place */
  #goTo(place) {
    this.labelling.tiles.goTo(this.tiles[place]?.ref.number);
  }

  /** @param {KeyboardEvent} event */
  move(event) {
    this.labelling.tiles.move(event);
  }

  /** @param {Omit<Fix, "tile">} change */
  fix(change) {
    const place = this.#focus;
    const tile = this.tiles[place];
    const isLeavingOut = change.value === undefined && !change.isEmpty;
    if (!tile.isLoaded && !isLeavingOut) return;
    if (isLeavingOut && this.#isLeftOut(place)) {
      this.screen.fixes = this.screen.fixes.filter(
        (fix) => fix.tile !== place || "value" in fix || fix.isEmpty,
      );
    } else {
      this.screen.fixes.push({ tile: place, ...change });
    }
    this.#keep();
    const mayHaveMore = Array.isArray(change.value) && change.value.length > 0;
    if (!tile.predicted && !mayHaveMore) this.#goTo(place + 1); // each needs a value
  }

  markEmpty() {
    this.fix({ isEmpty: true });
  }

  #keep() {
    this.#countTime();
    this.labelling.tell("");
    this.labelling.keep();
    this.draw();
    this.#fit(); // a caption may take more lines now
  }

  #countTime() {
    const now = performance.now();
    this.screen.seconds += (now - this.#since) / 1000;
    this.#since = now;
  }

  confirm() {
    const { labelling, screen, tiles } = this;
    const places = this.#confirmable();
    const leftOut = tiles.filter((_, i) => this.#isLeftOut(i));
    const isUnseen = (/** @type {number} */ i) => performance.now() - tiles[i].seenFrom < GLANCE;
    if (places.some((i) => isUnseen(i) && !this.#fixOf(i))) {
      return labelling.tell("These images have only just appeared. Look at them, then confirm.");
    }
    if (!places.length && !leftOut.length) {
      return labelling.tell("There is nothing to confirm yet: no image has an answer.");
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
    /** @type {Map<string, { value: Given, saw_model: boolean, was_suggested: boolean, cases: CaseRef[] }>} */
    const alike = new Map();
    const empty = places.filter((place) => this.#fixOf(place)?.isEmpty);
    for (const place of places.filter((each) => !empty.includes(each))) {
      const { ref, predicted } = this.tiles[place];
      const value = this.#valueOf(place) ?? null;
      const saw_model = predicted !== undefined;
      const said = { value, saw_model, was_suggested: saw_model && isSame(value, predicted) };
      const key = JSON.stringify(said);
      alike.set(key, { ...said, cases: [...(alike.get(key)?.cases ?? []), ref] });
    }
    const { name, edition } = question;
    const shared = { question: name, edition, model_version: modelVersion };
    const sent = Array.from(alike.values(), (said) => {
      const answer = { ...shared, ...said, seconds: seconds / places.length };
      const key = this.labelling.send({ kind: "answer", reason: "grid", ...answer });
      return { key, cases: said.cases };
    });
    const cases = empty.map((place) => this.tiles[place].ref);
    if (!cases.length) return sent;
    return [...sent, { key: this.labelling.send({ kind: "empty", cases, is_empty: true }), cases }];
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
