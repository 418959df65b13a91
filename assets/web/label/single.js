// One large image and its questions, with the prediction hidden.
import { element, holding } from "../dom.js";
import { enlarge } from "../shared/enlarged.js";
import { ofCase, showPicture } from "../shared/pictures.js";
import { asServerError, call } from "../shared/server.js";
import { chooserFor, isSame, NumberChooser } from "./fields.js";
import { SIDE } from "./layout.js";

/** @import { Labelling } from "./label.js" */
/** @import { Given, Question, SingleScreen } from "./types.js" */

const GLIMPSE = 150; // ms. A key that comes sooner was meant for the image before.
const WHY = {
  whole: ["Describe this image", "Click an answer, or press its number."],
  check: ["Random check", "Your answer measures how many of the labels are right."],
  again: [
    "A second look",
    "A few questions are asked twice, of you or of two people. Answer afresh.",
  ],
  model: ["One at a time", "The model is unsure of these."],
  measure: ["Measure", "No model gives these numbers, so each case needs yours."],
};

export class Single {
  #active = 0;
  #shownAt = Infinity;
  #lastAnswerAt = 0;
  #isDamaged = false;

  /**
   * @param {Labelling} labelling
   * @param {SingleScreen} screen
   */
  constructor(labelling, screen) {
    const { $ } = labelling;
    this.labelling = labelling;
    this.screen = screen;
    this.given = new Map(screen.given);
    this.rows = screen.questions.map((question, i) => this.#row(question, i));
    const [title, why] = WHY[screen.kind];
    this.title = title;
    this.why = `${screen.place}. ${why}`;
    $("rows").replaceChildren(...this.rows.map(({ node }) => node));
    this.#followConditions();
    const firstOpen = this.#nextOpen(-1);
    this.#goTo(firstOpen < 0 ? this.rows.findLastIndex(({ node }) => !node.hidden) : firstOpen);
    this.#showPicture();
    this.#offerMask();
  }

  get ref() {
    return this.screen.ref;
  }

  get question() {
    return this.rows[this.#active].question;
  }

  get chooser() {
    return this.rows[this.#active].chooser;
  }

  get canGoBack() {
    return this.#lastAnswered() >= 0;
  }

  /**
   * @param {Question} question
   * @param {number} place
   */
  #row(question, place) {
    const answer = (/** @type {Given} */ value) => this.#answer(place, value);
    const measure = (/** @type {(millimetres: number) => void} */ take) =>
      enlarge(this.labelling.root, this.ref, "region", { what: question.label, take });
    const chooser =
      question.kind === "number"
        ? new NumberChooser(question, answer, measure)
        : chooserFor(question, answer, { waits: true });
    chooser.highlight(this.given.get(question.name));
    const heading = element("h3", "", question.label);
    heading.onclick = () => this.#goTo(place);
    const node = holding(element("div", chooser.isTypedFor ? "asked many" : "asked"), heading);
    if (question.definition) node.append(element("p", "definition", question.definition));
    node.append(chooser.node);
    return { question, chooser, node };
  }

  /**
   * Whether a question is asked, given the answers on this screen.
   * @param {Question} question
   * @returns {boolean}
   */
  #applies({ name, onlyIf }) {
    const parent = this.screen.questions.find((each) => each.name === onlyIf?.question);
    if (!onlyIf || !parent) return !this.screen.waiting.includes(name);
    const given = this.given.get(parent.name);
    const ofTick = Array.isArray(given) && (given.includes(onlyIf.tick ?? "") ? "yes" : "no");
    return this.#applies(parent) && onlyIf.values.some((value) => value === (ofTick || given));
  }

  /** Hides what does not apply. The server takes back an answer that is switched off. */
  #followConditions() {
    for (const { question, chooser, node } of this.rows) {
      node.hidden = !this.#applies(question);
      if (node.hidden && this.given.delete(question.name)) chooser.highlight(undefined);
    }
  }

  async #offerMask() {
    const rows = this.rows.filter(({ chooser }) => chooser instanceof NumberChooser);
    if (!rows.length) return;
    const { project, reviewer } = this.labelling.kept;
    const asked = { project, reviewer, case: this.ref.number };
    const found = await call("mask-numbers", asked).catch(asServerError);
    for (const { question, chooser } of rows) {
      if (chooser instanceof NumberChooser && !(found instanceof Error)) {
        chooser.field.offer(found[question.name]);
      }
    }
  }

  async #showPicture() {
    const { labelling } = this;
    const wanted = ofCase("region", this.ref, SIDE.single);
    const outcome = await showPicture(labelling.$("stage"), wanted, `Case ${this.ref.number}`);
    if (labelling.view !== this) return;
    if (outcome === "deleted") return labelling.passOver();
    this.#isDamaged = outcome === "damaged";
    if (this.#isDamaged) labelling.tell("Without its image, the only answer is “can't tell”.");
    this.#shownAt = performance.now();
    this.#lastAnswerAt = this.#shownAt;
    labelling.readyIn(GLIMPSE);
  }

  /** @param {number} place */
  #goTo(place) {
    this.#active = Math.max(0, Math.min(place, this.rows.length - 1));
    for (const [i, { node }] of this.rows.entries()) {
      node.classList.toggle("active", i === this.#active);
    }
    const { node, question } = this.rows[this.#active];
    node.scrollIntoView({ block: "nearest" });
    this.labelling.drawBack();
    if (this.rows.length === 1) this.labelling.drawEyeTo(node, question);
    if (this.given.has(question.name)) {
      this.labelling.tell("Change your answer, or press Enter to keep it.");
    }
  }

  /**
   * The first unanswered row after this one, or else before it; -1 if there is none.
   * @param {number} place
   */
  #nextOpen(place) {
    const open = this.rows.flatMap(({ question, node }, i) =>
      node.hidden || this.given.has(question.name) ? [] : i,
    );
    return open.find((i) => i > place) ?? open[0] ?? -1;
  }

  #lastAnswered() {
    const before = this.rows.slice(0, this.#active);
    return before.findLastIndex(({ question }) => this.given.has(question.name));
  }

  /**
   * @param {number} place
   * @param {Given} value
   */
  #answer(place, value) {
    const now = performance.now();
    if (now - this.#shownAt < GLIMPSE || (this.#isDamaged && value !== null)) return;
    const { question, chooser } = this.rows[place];
    if (!isSame(this.given.get(question.name), value)) {
      const seconds = (now - this.#lastAnswerAt) / 1000;
      const { name, edition } = question;
      const answer = { question: name, value, edition, seconds, saw_model: false };
      this.labelling.send({ kind: "answer", cases: [this.ref], ...answer });
    }
    this.#lastAnswerAt = now;
    this.given.set(question.name, value);
    this.#followConditions();
    this.screen.given = [...this.given];
    chooser.highlight(value);
    this.#goOnFrom(place);
  }

  /** @param {number} place */
  #goOnFrom(place) {
    this.labelling.tell("");
    const next = this.#nextOpen(place);
    if (next < 0) this.labelling.finish();
    else this.#goTo(next);
  }

  /** @param {KeyboardEvent} event */
  move({ key }) {
    this.labelling.tell("");
    const shown = this.rows.flatMap(({ node }, i) => (node.hidden ? [] : i));
    const step = key === "ArrowDown" || key === "ArrowRight" ? 1 : -1;
    this.#goTo(shown[shown.indexOf(this.#active) + step] ?? this.#active);
  }

  confirm() {
    const { chooser, question } = this;
    if (!chooser.submit() && this.given.has(question.name)) this.#goOnFrom(this.#active);
  }

  markEmpty() {
    if (performance.now() - this.#shownAt < GLIMPSE || this.#isDamaged) return;
    this.labelling.send({ kind: "empty", cases: [this.ref], is_empty: true, saw_model: false });
    this.screen.given = [];
    this.labelling.finish();
    this.labelling.tell("The last image has nothing to describe. Go back to answer it after all.");
  }

  goBack() {
    this.#goTo(this.#lastAnswered());
  }

  close() {}
}
