// One large image and its questions, with the prediction hidden.
import { element, holding } from "../dom.js";
import { ofCase, showPicture } from "../shared/pictures.js";
import { Chooser } from "./chooser.js";
import { SIDE } from "./layout.js";

/** @import { Labelling } from "./label.js" */
/** @import { Question, SingleScreen } from "./types.js" */

const GLIMPSE = 150; // ms. A key that comes sooner was meant for the image before.
const WHY = {
  whole: ["Describe this image", "Click an answer, or press its number."],
  check: ["Random check", "Your answer measures how many of the labels are right."],
  again: ["A second look", "A few questions come twice, to catch slips. Answer afresh."],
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
    const firstOpen = this.#nextOpen(-1);
    this.#goTo(firstOpen < 0 ? this.rows.length - 1 : firstOpen);
    this.#showPicture();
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
    const chooser = new Chooser(question, (value) => this.#answer(place, value));
    chooser.highlight(this.given.get(question.name));
    const heading = element("h3", "", question.label);
    heading.onclick = () => this.#goTo(place);
    const node = holding(element("div", chooser.isTypedFor ? "asked many" : "asked"), heading);
    if (question.definition) node.append(element("p", "definition", question.definition));
    node.append(chooser.node);
    return { question, chooser, node };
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
    const open = this.rows.flatMap(({ question }, i) => (this.given.has(question.name) ? [] : i));
    return open.find((i) => i > place) ?? open[0] ?? -1;
  }

  #lastAnswered() {
    const before = this.rows.slice(0, this.#active);
    return before.findLastIndex(({ question }) => this.given.has(question.name));
  }

  /**
   * @param {number} place
   * @param {string | null} value
   */
  #answer(place, value) {
    const now = performance.now();
    if (now - this.#shownAt < GLIMPSE || (this.#isDamaged && value !== null)) return;
    const { question, chooser } = this.rows[place];
    if (this.given.get(question.name) !== value) {
      const seconds = (now - this.#lastAnswerAt) / 1000;
      const { name, edition } = question;
      const answer = { question: name, value, edition, seconds, saw_model: false };
      this.labelling.send({ kind: "answer", cases: [this.ref], ...answer });
    }
    this.#lastAnswerAt = now;
    this.given.set(question.name, value);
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
    this.#goTo(this.#active + (key === "ArrowDown" || key === "ArrowRight" ? 1 : -1));
  }

  confirm() {
    if (this.given.has(this.question.name)) this.#goOnFrom(this.#active);
  }

  goBack() {
    this.#goTo(this.#lastAnswered());
  }

  close() {}
}
