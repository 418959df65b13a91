// The line that says whether the open case is saved, and which of its buttons can be pressed.
import { setPressed } from "../dom.js";
import { heard } from "../shared/connection.js";
import { outbox } from "../shared/outbox.js";
import { setText } from "../shared/parts.js";
import { page } from "../shared/server.js";
import { finishLabel, readerProgress } from "./study.js";

/** @import { View } from "../types.js" */

const INSTANT = 200; // ms

export class Status {
  #timer = 0;
  /** @type {Map<number, number>} by project, how many cases were open when last heard */
  #open = new Map();

  /** @param {import("./review-panel.js").Panel} panel */
  constructor(panel) {
    this.panel = panel;
    outbox.changed.listen(panel.root, () => this.draw());
    heard.listen(panel.root, ({ open }) => {
      this.#open.set(page.project, open);
      this.draw();
    });
  }

  /** @param {View} view */
  update(view) {
    const { $, picture, schema } = this.panel;
    $.button("undo").title = view.undo ? `Undo ${view.undo}` : "";
    $.button("redo").title = view.redo ? `Redo ${view.redo}` : "";
    $.button("redo").disabled = !view.redo;
    $.button("reset").disabled = !view.hasAnswers;
    $.button("accept").disabled = Boolean((view.model || view.study) && !picture);
    const onward = view.model ? "Accept" : "Next open case";
    setText($("accept"), view.study ? finishLabel(view.study) : onward);
    for (const id of ["skip", "json", "pdf"]) $(id).toggleAttribute("hidden", Boolean(view.study));
    const hasGuessedTick = schema.concepts.some(
      ({ name, tick }) => tick && Object.hasOwn(view.cautions, name),
    );
    $("guessed").toggleAttribute("hidden", !hasGuessedTick);
    $("by-doubt").toggleAttribute("hidden", !view.model);
    for (const id of ["delete", "everybody"])
      $(id).toggleAttribute("hidden", !view.saved || Boolean(view.study));
    setPressed($("nothing"), view.isEmpty);
    // Without a button in it, the list itself must take the focus to be scrolled by keys.
    if (view.isEmpty) $("concepts").tabIndex = 0;
    else $("concepts").removeAttribute("tabindex");
    setPressed($("flag"), view.isFlagged);
    this.draw();
  }

  /**
   * Drawing "saving…" for the instant that a click takes would hold up its result. A note says so
   * at once, since it is not sent at once.
   */
  #isAboutToBeConfirmed() {
    clearTimeout(this.#timer);
    const { $, navigator } = this.panel;
    const { items, problem } = outbox;
    const isOneClick = items.length === 1 && items[0].action.kind !== "note";
    const isOneUpload = !items.length && navigator.isUploading;
    const began = isOneClick ? items[0].madeAt : navigator.uploadBegan;
    if (problem || !(isOneClick || isOneUpload) || Date.now() - began >= INSTANT) return false;
    this.#timer = setTimeout(() => this.draw(), INSTANT);
    if (isOneClick) $.button("undo").disabled = false;
    return true;
  }

  draw() {
    const { $, actions, list, live, navigator, root } = this.panel;
    const isBusy = outbox.items.length > 0 || navigator.isMoving || navigator.isUploading;
    root.setAttribute("aria-busy", String(isBusy));
    root.classList.toggle("moving", navigator.isMoving);
    if (!live || this.#isAboutToBeConfirmed()) return;
    let kept = live.hasSaid || live.skipped ? "saved" : "";
    if (!live.saved) kept = "practice, not saved";
    else if (outbox.items.length) kept = outbox.problem ? "not saved yet" : "saving…";
    const open = live.saved ? this.#open.get(live.project)?.toLocaleString("en") : "";
    const parts = [
      navigator.isUploading && "adding an image…",
      live.case.group,
      live.case.split && (live.case.split === "train" ? "trained on" : "held out"),
      live.acceptance ?? (live.skipped && "skipped"),
      kept,
      live.study ? readerProgress(live.study) : open && `${open} open`,
    ];
    setText($("status"), parts.filter(Boolean).join(" · "));
    $("status").classList.toggle("problem", Boolean(outbox.problem));
    $.button("back").disabled = !navigator.visited.length;
    $.button("undo").disabled = !live.undo && !actions.unconfirmed.length;
    if (outbox.problem || $("concepts").querySelector(".waiting")) list.markWaiting();
  }
}
