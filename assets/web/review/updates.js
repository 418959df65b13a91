// Keeps the open case up to date: with the server's replies, and with what is done elsewhere.
import { ask, heard } from "../shared/connection.js";
import { outbox } from "../shared/outbox.js";
import { nameChanged, reviewer } from "../shared/reviewer.js";
import { asServerError, call, page, ServerError } from "../shared/server.js";
import { remember } from "../shared/tab.js";
import { uploader } from "../shared/uploader.js";

/** @import { ProjectState, View } from "../types.js" */

export class Updates {
  /** @type {boolean | null} whether a study blinds this person, as last heard */
  isBlind = null;
  /** This tab's study has ended, and it opens no case by itself. */
  hasEnded = false;
  #revision = -1;
  /** Which run of the server was last heard from. */
  #run = "";

  /** @param {import("./review-panel.js").Panel} panel */
  constructor(panel) {
    this.panel = panel;
    const { root } = panel;
    outbox.viewWanted = () => (root.isConnected ? panel.atCase() : null);
    outbox.answered.listen(root, (view) =>
      view && this.#isOpen(view) ? this.#redraw(view) : this.refresh(),
    );
    nameChanged.listen(root, () => {
      if (this.#isInStudy) this.#startAfresh();
      else this.refresh();
      ask(); // a study may blind the new name
    });
    heard.listen(root, (state) => this.#hear(state));
    uploader.finished.listen(root, ({ added }) => {
      if (added && panel.live?.project !== page.project) panel.navigator.goOn("start");
    });
  }

  get #isInStudy() {
    const { live } = this.panel;
    return Boolean(live ? live.study : this.isBlind);
  }

  /** For another person, or because a study has begun or ended: their cases are others. */
  #startAfresh() {
    this.hasEnded = false;
    this.panel.close();
    remember(`visited.${page.project}`, []);
    this.panel.navigator.goOn("start");
  }

  /** A reader's next key must not land on an ordinary case, where it would change a final label. */
  #endReading() {
    remember(`visited.${page.project}`, []);
    const text = "Your readings are kept. Reload this page to see the cases with their labels.";
    this.panel.showEmpty([], { title: "Your reading for the study is over", text });
    this.isBlind = false;
    this.hasEnded = true;
  }

  /** @param {ProjectState} state */
  #hear(state) {
    const { $, alerts, examples, live, navigator } = this.panel;
    if (navigator.isMoving || navigator.isUploading) return;
    examples.load(state.model?.lineage ?? "");
    if (this.#hearOfStudy(state)) return;
    const hasNewModel =
      (state.model?.lineage ?? "") !== (live?.model?.lineage ?? "") &&
      !live?.problem &&
      !live?.study;
    // Values must not change by themselves just before somebody accepts them.
    const isRefitted =
      state.model?.lineage.startsWith("learned") && state.model.version !== live?.model?.version;
    if (live?.model && isRefitted) return;
    if (!live) {
      if (state.cases && !$("empty").hidden && !alerts.news.length) navigator.goOn("start");
    } else if (navigator.example !== null) {
      if (hasNewModel) navigator.goOn("start");
      else if (state.run !== this.#run) this.refresh();
    } else if (hasNewModel || state.revision !== live.revision || live.problem) {
      if (!outbox.items.length) this.refresh();
    }
    this.#run = state.run;
  }

  /**
   * Returns whether that is all there is to do.
   * @param {ProjectState} state
   */
  #hearOfStudy({ isBlind, revision }) {
    const { live, navigator } = this.panel;
    const hasNewRole = isBlind !== this.#isInStudy && (live || this.isBlind !== null);
    const hasNoCase = isBlind && !live;
    const mayHaveOne = hasNoCase && revision !== this.#revision;
    this.isBlind = isBlind;
    this.#revision = revision;
    if (hasNewRole && !isBlind) this.#endReading();
    else if (hasNewRole) this.#startAfresh();
    else if (mayHaveOne) navigator.goOn("start");
    return hasNewRole || hasNoCase || this.hasEnded;
  }

  /** Catch up with what has been done to the open case elsewhere. */
  async refresh() {
    const { panel } = this;
    const { actions, live, navigator } = panel;
    const isDeleted = actions.unconfirmed.some(({ kind }) => kind === "delete");
    const atCase = panel.atCase();
    if (!live || !atCase || navigator.isMoving || isDeleted) return;
    const found = await call("view", atCase).catch(asServerError);
    if (panel.live?.case.number !== live.case.number || navigator.isMoving) return;
    if (!(found instanceof ServerError)) {
      if (!panel.picture) panel.picture = await panel.pictureFor(found);
      this.#redraw(found);
    } else if (found.isGone && navigator.example !== null) {
      navigator.restartPractice();
    } else if (found.isGone && live.study) {
      this.#startAfresh();
    } else if (found.isGone) {
      panel.alerts.tell({ kind: "error", text: `${live.case.name} has been deleted.` });
    }
  }

  /**
   * Returns whether a view shows that the study has ended, and if so closes the case.
   * @param {View} view
   */
  hasEndedAt(view) {
    const isOver = Boolean(
      this.panel.live?.study && !view.study && view.reviewer === this.panel.live.reviewer,
    );
    if (isOver) this.#endReading();
    return isOver;
  }

  /** @param {View} view */
  #isOpen(view) {
    const { live } = this.panel;
    return live?.project === view.project && live.case.number === view.case.number;
  }

  /** @param {View} view of the open case, unless it has been overtaken */
  #redraw(view) {
    const { alerts, live } = this.panel;
    if (this.hasEndedAt(view)) return;
    const isOwn = !view.saved || view.reviewer === reviewer();
    if (!live || !this.#isOpen(view) || !isOwn || view.revision < live.revision) return;
    const [was, now] = [live.model, view.model];
    if (was?.lineage !== now?.lineage && !live.problem && !view.problem && !view.study) {
      const change = now ? `now uses the model “${now.name}”` : "has no model now";
      alerts.news = [{ kind: "notice", text: `This project ${change}. No answer has changed.` }];
    }
    this.panel.draw(view, false);
  }
}
