// The box for a note on the open case. It is saved as it is typed.
import { outbox } from "../shared/outbox.js";
import { nameChanged, nameNeeded, reviewer } from "../shared/reviewer.js";

/** @import { View } from "../types.js" */

export class Note {
  /** Whether the name has been asked for since the box was last clicked. */
  #hasAsked = false;
  /** Whose note the box holds. */
  #author = "";
  /** Whether it holds text that was typed after a name was given, and before their note came. */
  #isAhead = false;

  /**
   * @param {import("./review-panel.js").Panel} panel
   * @param {(text: string) => void} save
   */
  constructor(panel, save) {
    this.panel = panel;
    this.save = save;
    const box = panel.$.input("note");
    this.box = box;
    box.onfocus = () => this.#hasAsked || this.#askForName();
    box.onclick = () => this.#askForName();
    box.oninput = () => {
      panel.navigator.stay(); // or the rest of the sentence would land in the next case's note
      this.#isAhead = this.#author === "" && Boolean(panel.live?.saved);
      if (!this.#isAhead) save(box.value);
    };
    box.onblur = () => outbox.send();
    nameChanged.listen(panel.root, () => this.#lockWithoutName());
  }

  get isBeingTyped() {
    return this.box.matches(":focus") && this.box.value !== "";
  }

  get #needsName() {
    return !reviewer() && Boolean(this.panel.live?.saved);
  }

  /** Asked before the first key, so that no part of a note is typed into the dialog. */
  #askForName() {
    if (!this.#needsName) return;
    this.#hasAsked = true; // the focus comes back when the dialog closes
    nameNeeded.emit();
  }

  #lockWithoutName() {
    this.box.readOnly = this.#needsName;
    this.box.placeholder = this.#needsName && this.#hasAsked ? "Click to give your name" : "Note";
  }

  /**
   * @param {View} view
   * @param {boolean} isNewCase
   * @param {string} [draft] a note on this case that the server has not confirmed
   */
  update(view, isNewCase, draft) {
    const { box } = this;
    const isNewAuthor = view.reviewer !== this.#author;
    this.#author = view.reviewer;
    this.#lockWithoutName();
    if (isNewCase) this.#hasAsked = false;
    if (this.#isAhead && !isNewCase) {
      if (!isNewAuthor) return;
      if (view.note) box.value = `${view.note}\n${box.value}`;
      this.save(box.value);
    } else if (isNewCase || isNewAuthor || !box.matches(":focus")) {
      box.value = draft ?? view.note;
    }
    this.#isAhead = false;
  }
}
