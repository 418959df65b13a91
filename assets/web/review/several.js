// A question of several values as one line of ticks. Any click answers the whole question.
import { placeForDigit } from "../shared/value-keys.js";
import { Checklist, YES } from "./checklist.js";

/** @import { Row } from "../concepts.js" */

export class SeveralLine extends Checklist {
  /** @param {ConstructorParameters<typeof Checklist>} parts */
  constructor(...parts) {
    super(...parts);
    this.node.classList.add("several");
  }

  /** @param {string} digit */
  placeFor(digit) {
    const values = this.members.map(({ tick }) => tick ?? "");
    return placeForDigit(values, digit, null);
  }

  /** @param {Row} member */
  #isTicked(member) {
    const answer = this.list.intended(member) ?? -1;
    return (answer < 0 ? this.list.panel.live?.shown[member.index] : answer) === YES;
  }

  /** @param {Row[] | null} ticked null is "can't tell" */
  #answer(ticked) {
    const value = ticked?.map(({ tick }) => tick ?? "");
    this.list.panel.send("answer", { concept: this.members[0].askedAs, value });
  }

  /**
   * Ticks or unticks one value, and confirms the others as they are shown.
   * @param {number | null} place among the members; null is "can't tell", or takes that back
   */
  choose(place) {
    const { list, members } = this;
    if (place === null) {
      return members.every((each) => list.intended(each) === null)
        ? this.release()
        : this.#answer(null);
    }
    if (!members[place]) return;
    this.current = members[place];
    this.#answer(members.filter((each) => this.#isTicked(each) !== (each === this.current)));
  }

  confirm() {
    if (!this.isAnswered) this.#answer(this.members.filter((each) => this.#isTicked(each)));
  }

  release() {
    this.list.panel.send("release", { concept: this.members[0].askedAs });
  }
}
