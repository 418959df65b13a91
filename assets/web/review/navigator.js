// Which case the panel has open: finding the next, uploads, the URL, and the way back.

import { caseInUrl, showCaseInUrl } from "../shared/address.js";
import { outbox } from "../shared/outbox.js";
import { counted } from "../shared/parts.js";
import { decoded, pictureOf } from "../shared/pictures.js";
import { asServerError, call, page } from "../shared/server.js";
import { filterOf, recall, remember } from "../shared/tab.js";
import { uploader } from "../shared/uploader.js";

/** @import { Opening, Uploaded, View } from "../types.js" */
/** @import { Alert } from "./alerts.js" */
/** @typedef {NonNullable<Opening["way"]>} Way */
/** @typedef {{ news?: Alert[], url?: "push" | "replace", isBack?: boolean }} Arrival */

const RETRY = 1500; // ms
const SMALL_FILE = 2 ** 20; // bytes
const NOTHING_FOUND = {
  unfinished: "No other case is waiting for you",
  next: "There is no other case",
};

/** @param {string[]} names */
function passedOver(names) {
  const more = names.length > 3 ? ` and ${counted(names.length - 3, "other")}` : "";
  const text =
    `Passed over, because the stored image is missing: ${names.slice(0, 3).join(", ")}${more}. ` +
    "Add the file again to restore it; its answers are kept.";
  return /** @type {Alert[]} */ (names.length ? [{ kind: "warning", text }] : []);
}

export class Navigator {
  /** While the next case is on its way, a click could only be meant for one not yet seen. */
  isMoving = false;
  isUploading = false;
  isHandingOver = false;
  uploadBegan = 0;
  /** @type {number | null} which example is open */
  example = null;
  #turn = 0; // a slow reply must not replace what was asked for after it
  #turnBegan = 0;

  /** @param {import("./review-panel.js").Panel} panel */
  constructor(panel) {
    this.panel = panel;
    this.path = location.pathname;
    panel.$("next").onclick = () => this.isMoving || this.goOn("next");
    panel.$("back").onclick = () => this.isMoving || this.goBack();
    addEventListener("popstate", () => {
      const isHere = panel.root.isConnected && location.pathname === this.path;
      const named = new URLSearchParams(location.search).get("project") ?? page.projectName;
      if (!isHere || named !== page.projectName) return; // Streamlit takes it from here
      if (caseInUrl()) this.#go("case", caseInUrl(), { url: "replace", isBack: true });
      else if (history.state?.example >= 0)
        this.#go("example", history.state.example, { url: "replace" });
    });
  }

  /** @returns {number[]} */
  get visited() {
    return recall(`visited.${page.project}`, []);
  }

  /** At the case in the URL, else where this tab last was, else wherever there is work. */
  async start() {
    const asked = caseInUrl();
    const last = recall(`place.${page.project}`, { case: 0, example: -1 });
    if (asked || last.case) {
      const error = await this.#go("case", asked || last.case, { url: "replace" });
      if (!error?.isGone) return;
      /** @type {Alert[]} */
      const news = asked ? [{ kind: "error", text: error.message }] : [];
      await this.#go("start", 0, { url: "replace", news });
    } else if (
      last.example < 0 ||
      (await this.#go("example", last.example, { url: "replace" }))?.isGone
    ) {
      await this.#go("start", 0, { url: "replace" });
    }
  }

  /** @param {number} number */
  openCase(number) {
    return this.#go("case", number);
  }

  /** @param {number} index */
  openExample(index) {
    return this.#go("example", index);
  }

  /** Practice ends with the server. */
  restartPractice() {
    const text = "The app was restarted, so this practice image starts afresh.";
    this.#go("example", this.example ?? 0, { url: "replace", news: [{ kind: "notice", text }] });
  }

  /**
   * @param {"unfinished" | "next" | "start"} way
   * @param {Alert[]} [news]
   */
  goOn(way, news) {
    const { live } = this.panel;
    if (this.example !== null && way !== "start") return this.#go("example", this.example + 1);
    const after = live?.project === page.project ? live.case.number : 0;
    return this.#go(way, after, { news, url: way === "start" ? "replace" : "push" });
  }

  async goBack() {
    while (this.visited.length) {
      const earlier = this.visited;
      const error = await this.#go("case", earlier.pop() ?? 0, { isBack: true });
      if (error && !error.isGone) return;
      remember(`visited.${page.project}`, earlier);
      this.panel.status.draw();
      if (!error) return;
    }
  }

  /**
   * @param {Way} way
   * @param {number} number a case, the case to look after, or an example
   * @param {Arrival} [arrival]
   */
  async #go(way, number, arrival = {}) {
    const { panel } = this;
    const turn = this.#newTurn();
    const only = filterOf(page.project);
    if (!this.isMoving) panel.actions.saveTime();
    this.setMoving(true);
    const found = await call("open", { ...panel.asking(), way, case: number, only }).catch(
      asServerError,
    );
    if (turn !== this.#turn) return null;
    if (found instanceof Error) {
      this.setMoving(false);
      panel.alerts.tell({ kind: "error", text: found.message });
      if (!panel.live && !found.isFinal) this.#tryAgain(turn);
      return found;
    }
    const news = [...(arrival.news ?? []), ...passedOver(found.passedOver)];
    if (found.view) {
      const isExample = found.view.project !== page.project;
      const example = way === "example" ? number : 0;
      await this.#arrive(found.view, turn, { ...arrival, news }, isExample ? example : null);
      if (found.upcoming) pictureOf(found.view.project, found.upcoming).catch(asServerError);
    } else if (!found.empty && (way === "unfinished" || way === "next")) {
      const isFiltered = Object.keys(only).some((name) => name !== "least_certain_first");
      const text = `${NOTHING_FOUND[way]}${isFiltered ? " under the filters of Cases" : ""}.`;
      panel.alerts.tell(...news, { kind: "notice", text });
    } else {
      panel.showEmpty(news, found.empty);
      this.#record(null, "replace");
    }
    if (turn === this.#turn) this.setMoving(false);
    return null;
  }

  #newTurn() {
    this.#turnBegan = performance.now();
    return ++this.#turn;
  }

  /** @param {number} turn */
  #tryAgain(turn) {
    setTimeout(() => turn === this.#turn && this.panel.root.isConnected && this.start(), RETRY);
  }

  /** @param {boolean} isMoving */
  setMoving(isMoving) {
    this.isMoving = isMoving;
    this.panel.status.draw();
  }

  /** Call off a move that is under way. */
  stay() {
    const { live } = this.panel;
    if (!this.isMoving || !live) return;
    this.#newTurn();
    this.setMoving(false);
    this.#record(this.example === null ? live.case.number : null, "replace");
  }

  /**
   * @param {View} found
   * @param {number} turn
   * @param {Arrival} arrival
   * @param {number | null} example
   */
  async #arrive(found, turn, { news = [], url = "push", isBack = false }, example) {
    const { panel } = this;
    const picture = await panel.pictureFor(found);
    const view = await this.#upToDate(found);
    if (turn !== this.#turn || !panel.root.isConnected) return;
    const left = panel.live?.project === page.project ? panel.live.case.number : 0;
    const isSame = left === view.case.number && example === null;
    if (left && !isSame && !isBack) {
      remember(`visited.${page.project}`, [...this.visited.slice(-99), left]);
    }
    this.example = example;
    panel.show(view, picture, news);
    this.#record(example === null ? view.case.number : null, isSame ? "replace" : url);
  }

  /**
   * A view that crossed with one of this tab's own actions lacks it, and typing on in its note
   * would overwrite what was saved.
   * @param {View} view
   */
  async #upToDate(view) {
    const which = { project: view.project, case: view.case.number };
    let latest = view;
    let askedAt = this.#turnBegan;
    while (outbox.hasConfirmedSince(which.case, askedAt)) {
      askedAt = performance.now();
      const found = await call("view", { ...this.panel.asking(), ...which }).catch(asServerError);
      if (!(found instanceof Error)) latest = found;
    }
    return latest;
  }

  /**
   * @param {number | null} number
   * @param {"push" | "replace"} how
   */
  #record(number, how) {
    remember(`place.${page.project}`, { case: number ?? 0, example: this.example ?? -1 });
    showCaseInUrl(this.path, number, how, { example: this.example ?? -1 });
  }

  /**
   * Clicks go on to the case that is on the screen until the new one has taken its place.
   * @param {File} file
   * @returns {Promise<void>}
   */
  async upload(file) {
    const { panel } = this;
    const turn = this.#newTurn();
    this.isUploading = true;
    this.uploadBegan = Date.now();
    this.setMoving(false);
    const sending = uploader.open(file, panel.asking());
    const ownCopy = file.size < SMALL_FILE ? decoded(file) : null; // while the server predicts
    const result = await sending;
    if (result.view && result.isStoredAsSent) {
      pictureOf(result.view.project, result.view.case.image, undefined, ownCopy ?? decoded(file));
    } else {
      ownCopy?.then(URL.revokeObjectURL);
    }
    const isWanted = turn === this.#turn && panel.root.isConnected;
    if (result.view && isWanted) await this.#showUploaded(result, result.view, file, turn);
    else if (result.skipped?.length) panel.alerts.tell({ kind: "error", text: result.skipped[0] });
    this.isUploading = uploader.items.some((item) => item.viewer);
    panel.status.draw();
    const hasCutStartShort = turn === this.#turn && !panel.$("starting").hidden;
    if (hasCutStartShort) await this.goOn("start", panel.alerts.news);
  }

  /**
   * @param {Uploaded} result
   * @param {View} view
   * @param {File} file
   * @param {number} turn
   */
  async #showUploaded(result, view, file, turn) {
    const { panel } = this;
    const { name, number } = view.case;
    await panel.pictureFor(view);
    if (panel.note.isBeingTyped) {
      // The rest of the sentence would land in the other case's note.
      const offer = { label: "Open it", act: () => this.openCase(number) };
      panel.alerts.tell({ kind: "notice", text: `${file.name} has been added.`, offer });
      return;
    }
    let text = "";
    if (result.masks) text = `${file.name} is a mask, and now lies over ${name}.`;
    else if (result.restored) text = `The stored image of ${name} has been restored.`;
    else if (result.known && name === file.name) text = "This image was already in the project.";
    else if (result.known) text = `${file.name} was already in the project, as ${name}.`;
    await this.#arrive(view, turn, { news: text ? [{ kind: "notice", text }] : [] }, null);
  }

  /**
   * Takes the open image to a bundled model's project. This may wait for a download.
   * @param {string} model
   */
  async handOver(model) {
    const { panel } = this;
    const turn = this.#turn;
    const atCase = panel.atCase();
    if (!atCase) return;
    this.isHandingOver = true;
    panel.alerts.tell({
      kind: "notice",
      text: `Starting “${model}”. The first time takes a while…`,
    });
    const moved = await call("hand-over", { ...atCase, model }).catch(asServerError);
    this.isHandingOver = false;
    if (moved instanceof Error) return panel.alerts.tell({ kind: "error", text: moved.message });
    const query = new URLSearchParams({ project: moved.project, case: `${moved.case}` });
    panel.alerts.tell();
    const open = () => location.assign(`?${query}`);
    if (!panel.root.isConnected) return;
    if (turn === this.#turn && !panel.note.isBeingTyped) return open();
    const offer = { label: "Open it there", act: open };
    panel.alerts.tell({ kind: "notice", text: `“${model}” has the image now.`, offer });
  }
}
