// A folded group of yes/no concepts as one line, in which the values that are present stand out.
//
// A click answers only the concept that was clicked. Whether the others give way is the model's
// inference, since several may be present at once.
import { element, holding, setPressed } from "../dom.js";
import { button, needsDrawing, setText } from "../shared/parts.js";

/** @import { ConceptList, Row } from "../concepts.js" */
/** @import { View } from "../types.js" */

export const [NO, YES] = [0, 1]; // places among a yes/no concept's values
const LEAST_FILL = 20; // per cent; a sliver beside each absent value would be clutter
const FILL_STEP = 5; // per cent; about three pixels, and a smaller change is not worth a repaint
const DOTTED = "Dotted: the model now leans the other way, too narrowly to change this value.";

export class Checklist {
  /** Set by the list while this line is scrolled out of sight. It is drawn when it comes near. */
  isFar = false;

  /**
   * @param {ConceptList} list
   * @param {string} label
   * @param {Row[]} members
   * @param {() => void} unfold shows a row for each member in place of this line
   */
  constructor(list, label, members, unfold) {
    this.list = list;
    this.members = members;
    /** The member that "Where it looked" and the definition are about. */
    this.current = members[0];
    const title = button(label, unfold, "label", {
      tabindex: -1,
      title: "Show each value on a row of its own, with its percentage",
      "aria-expanded": false,
    });
    this.chips = members.map((member, place) => {
      const text = member.tick ?? "";
      const attributes = { tabindex: -1, "data-value": text, "data-concept": member.name };
      const chip = button("", () => this.choose(place), "value", attributes);
      return holding(chip, element("span", "fill"), element("span", "text", text));
    });
    this.agree = toggle("✓", `${label}: confirm this line`, () => this.#confirmOrRelease());
    this.unsure = toggle("?", `${label}: can't tell`, () => this.choose(null));
    this.buttons = [title, ...this.chips, this.agree];
    const attributes = { role: "group", "aria-label": label, tabindex: -1 };
    this.node = element("div", "row checklist", "", attributes);
    this.node.addEventListener("focusin", () => list.activate(this));
    const chips = holding(element("div", "values"), ...this.chips);
    this.state = element("div", "state");
    holding(this.node, title, chips, this.agree, this.unsure, this.state);
  }

  get name() {
    return this.current.name;
  }

  get isAnswered() {
    return this.members.every((member) => (this.list.intended(member) ?? -1) >= 0);
  }

  /**
   * The place of the member that a digit stands for, if any.
   * @param {string} digit
   * @returns {number | undefined}
   */
  placeFor(digit) {
    return digit === "0" ? undefined : Number(digit) - 1;
  }

  /**
   * Ticks or unticks one value, or gives an answered one back to the model.
   * @param {number | null} place among the members; null is "can't tell" for the open ones
   */
  choose(place) {
    const { list } = this;
    if (place === null) return this.#toggleCantTell();
    const member = this.members[place];
    if (!member) return;
    this.current = member;
    const answer = list.intended(member) ?? -1;
    const shown = answer < 0 ? list.panel.live?.shown[member.index] : answer;
    const isTakenBack = answer >= 0 && (this.members.length === 1 || !this.isAnswered);
    list.choose(member, isTakenBack ? answer : shown === YES ? NO : YES);
    if (list.intended(member) === YES) list.panel.instead.follow(member, this.members);
  }

  /** Answers every open member as it is shown. One with no value is answered as absent. */
  confirm() {
    const shown = this.list.panel.live?.shown ?? [];
    for (const member of this.members) {
      const isOpen = (this.list.intended(member) ?? -1) < 0;
      if (isOpen) this.list.choose(member, shown[member.index] === YES ? YES : NO);
    }
  }

  #confirmOrRelease() {
    if (this.isAnswered) this.release();
    else this.confirm();
  }

  release() {
    for (const member of this.members) this.list.choose(member, this.list.intended(member));
  }

  #toggleCantTell() {
    const having = (/** @type {number | null} */ answer) =>
      this.members.filter((member) => this.list.intended(member) === answer);
    const open = having(-1);
    for (const member of open.length ? open : having(null)) this.list.choose(member, null);
  }

  /** @param {View} view */
  markWaiting(view) {
    for (const [place, member] of this.members.entries()) {
      const answer = this.list.intended(member) ?? -1;
      this.chips[place].classList.toggle("waiting", answer !== view.answered[member.index]);
    }
  }

  /** @param {View} view */
  draw(view) {
    const { members, node } = this;
    if (this.isFar) return;
    for (const [place, member] of members.entries())
      this.#drawChip(this.chips[place], member, view);
    const origins = members.map(({ index }) => view.origins[index]);
    const isOff = origins[0] === "off" || origins[0] === "ruled out";
    if (isOff || node.dataset.source) node.dataset.source = isOff ? origins[0] : "";
    setText(this.state, isOff ? view.remarks[members[0].index] : "");
    node.classList.toggle("moved", origins.includes("propagated"));
    const isAsked = members.some(({ name }) => name === view.question);
    const isConfirmed = origins.every((origin) => origin === "confirmed");
    const isUnsure = members.some(({ name }) => view.cantTell.includes(name));
    node.classList.toggle("ask", isAsked);
    setPressed(this.agree, isConfirmed);
    setPressed(this.unsure, isUnsure);
  }

  /**
   * @param {HTMLElement} chip
   * @param {Row} member
   * @param {View} view
   */
  #drawChip(chip, { index, name, start, tick }, view) {
    const [shown, was] = [view.shown[index], view.before.shown[index]];
    const origin = view.origins[index];
    const isAdvised = view.study?.reading === 2 && origin === "confirmed" && was >= 0;
    const isWorthALook = view.worthALook.includes(name);
    const kinds = [
      "value",
      origin,
      shown === YES && "shown",
      shown === NO && was === YES && "was",
      isAdvised && shown !== was && "advised",
      name === view.question && "asked",
      isWorthALook && "look",
      Object.hasOwn(view.cautions, name) && "guessed",
    ];
    const likely = view.percents[start + YES];
    const caution = Object.hasOwn(view.cautions, name) && view.cautions[name];
    const words = [`${tick}${likely && `: ${likely}`}`, view.remarks[index], caution];
    if (isWorthALook) words.push(DOTTED);
    const [className, title] = [kinds.filter(Boolean).join(" "), words.filter(Boolean).join(" · ")];
    if (!needsDrawing(chip, className + title)) return;
    Object.assign(chip, { className, title });
    const fill = likely ? view.p[start + YES] / 10 : 0;
    const bar = /** @type {HTMLElement} */ (chip.firstChild);
    bar.style.backgroundSize = `${fill < LEAST_FILL ? 0 : FILL_STEP * Math.round(fill / FILL_STEP)}% 100%`;
    setPressed(chip, shown === YES);
  }
}

/**
 * @param {string} sign
 * @param {string} meaning
 * @param {() => void} act
 */
function toggle(sign, meaning, act) {
  return button(sign, act, "unsure toggle", {
    tabindex: -1,
    title: meaning,
    "aria-label": meaning,
  });
}
