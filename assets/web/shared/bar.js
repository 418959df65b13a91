// The bar at the top of every page: adding images, what is still being saved, and who is reviewing.
import { element, holding } from "../dom.js";
import { drawAdapting } from "./adapting.js";
import { askAboutViews } from "./arranging.js";
import { filesWanted, takeDropped, takeFrom } from "./choosing.js";
import { ask, askingFailed, builtOnce, heard, pageWanted } from "./connection.js";
import { askForName } from "./naming.js";
import { outbox } from "./outbox.js";
import { button, counted, partsOf, setText } from "./parts.js";
import { nameChanged, nameNeeded, reviewer } from "./reviewer.js";
import { page, tokenRefused } from "./server.js";
import { setCookie } from "./tab.js";
import { uploader } from "./uploader.js";

/** @import { ProjectState } from "../types.js" */
/**
 * @typedef {object} Data
 * @property {boolean} takesImages
 * @property {string | null} knownName the reviewer that the page was drawn for, if it knew one
 * @property {boolean} needsName
 * @property {boolean} isBlind whether it was drawn for a study's reader
 *
 * @typedef {import("../streamlit.js").ComponentArguments<Data>} Arguments
 */

const LISTED = 20; // messages about single files
const GOOD_NEWS_STAYS = 8000; // ms
const BETWEEN_RERUNS = 5000; // ms
const DISCLAIMER = "A research and annotation tool, not a medical device.";

/** That page has buttons of its own for adding files, and shows a table at once. */
const isOnDataPage = () => location.pathname.endsWith("/data");

class Bar {
  /** @type {ProjectState | null} */
  state = null;
  /** @type {Data} */
  data = { takesImages: false, knownName: null, needsName: false, isBlind: false };
  /** @type {Arguments["setTriggerValue"]} */
  trigger = () => {};
  #lastRerun = 0;

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    const $ = partsOf(root);
    this.$ = $;
    $("choose-files").onclick = () => $("files").click();
    filesWanted.listen(root, () => $("files").click());
    $("choose-folder").onclick = () => $("folder").click();
    for (const id of ["files", "folder"]) $(id).onchange = () => takeFrom($.input(id));
    $("stop").onclick = () => uploader.cancel();
    $("who").onclick = () => askForName($);
    nameNeeded.listen(root, () => askForName($));
    for (const signal of [nameChanged, outbox.changed, uploader.changed]) {
      signal.listen(root, () => this.draw());
    }
    nameChanged.listen(root, () => this.tellName());
    outbox.refused.listen(root, (text) => this.tell("error", [text]));
    uploader.finished.listen(root, (tally) => this.report(tally));
    uploader.undecided.listen(root, (files) => askAboutViews(files, this.tell.bind(this)));
    tokenRefused.listen(root, () => this.runPageAgain());
    heard.listen(root, (state) => this.hear(state));
    askingFailed.listen(root, (error) => this.hearOfFailure(error));
    pageWanted.listen(root, (name) => this.trigger("go", name));
    this.takeDrops();
    outbox.send(); // something may have been waiting for this bar to ask for a name
  }

  get takesImages() {
    return this.data.takesImages && Boolean(page.project) && !this.data.isBlind;
  }

  /** Python's pages know the name only from here. Returns whether they lacked it. */
  tellName() {
    const { knownName, needsName } = this.data;
    const isLacking = knownName === null ? needsName : knownName !== reviewer();
    if (isLacking) this.trigger("named", { name: reviewer() });
    return isLacking;
  }

  takeDrops() {
    /** @param {DragEvent} event */
    const isOurs = (event) =>
      this.root.isConnected && this.takesImages && event.dataTransfer?.types.includes("Files");
    document.addEventListener("dragover", (event) => isOurs(event) && event.preventDefault());
    document.addEventListener("drop", (event) => {
      if (!isOurs(event) || !event.dataTransfer) return;
      event.preventDefault();
      takeDropped(event.dataTransfer);
    });
  }

  runPageAgain() {
    if (Date.now() - this.#lastRerun < BETWEEN_RERUNS) return;
    this.#lastRerun = Date.now();
    this.trigger("stale", Date.now());
  }

  /** @param {ProjectState} state */
  hear(state) {
    this.state = state;
    drawAdapting(this.$, state.adapting);
    const hasNewModel = (state.model?.lineage ?? "") !== page.lineage;
    const hasNewRole = state.isBlind !== this.data.isBlind;
    if (!this.tellName() && (hasNewModel || hasNewRole)) this.runPageAgain();
    this.draw();
  }

  /** @param {import("./server.js").ServerError} error */
  hearOfFailure({ isGone, status, message }) {
    this.state = null;
    if (!this.tellName() && (isGone || status === 503)) this.runPageAgain();
    this.draw(message);
  }

  /** @param {string} [unreachable] why the server did not answer */
  draw(unreachable = "") {
    const { $ } = this;
    const { items, tally } = uploader;
    const isAddingMany = items.some((item) => !item.viewer);
    const waiting = outbox.items.length + (uploader.left || items.length);
    const problem = outbox.problem || uploader.problem;
    let doing = this.data.takesImages && page.project ? DISCLAIMER : "";
    if (problem) {
      const isUnkept = uploader.hasUnkept || outbox.items.some((item) => item.isUnkept);
      const where = isUnkept ? ". Keep this tab open." : ", and kept in this browser.";
      doing = `${counted(waiting, "change")} not saved yet${where} ${problem}`;
    } else if (isAddingMany) {
      const { done, total } = this.state?.adding ?? {
        done: tally.done,
        total: tally.done + uploader.left,
      };
      Object.assign($("progress"), { max: total, value: done });
      const stage = this.state?.adding?.stage.replace(/^Adding.*/, "Adding") ?? "Sending";
      doing = `${stage}: ${done.toLocaleString("en")} of ${counted(total, "file")}`;
    } else if (unreachable || this.state?.problem) {
      doing = unreachable || (this.state?.problem ?? "");
    } else if (this.state?.model && this.state.waiting > 1) {
      doing = `The model has ${counted(this.state.waiting, "case")} still to look at.`;
    }
    setText($("doing"), doing);
    if ($("doing").title !== doing) $("doing").title = doing;
    $("doing").classList.toggle("problem", Boolean(problem || unreachable));
    $("uploading").toggleAttribute("hidden", !isAddingMany && !uploader.problem);
    $("choosing").toggleAttribute("hidden", !this.takesImages || isOnDataPage());
    $("who").toggleAttribute("hidden", Boolean(page.identity) || !page.project);
    setText($("who"), reviewer() ? `Reviewer: ${reviewer()}` : "Give your name");
  }

  /** @param {import("./uploader.js").Tally} tally */
  report({ done, added, known, restored, masks, found, tables, waiting, skipped, notes }) {
    const isElsewhere = tables + waiting > 0 && !isOnDataPage();
    const isHeld = tables + waiting > 0 && !(added || known || masks);
    const counts = [
      `Added ${added.toLocaleString("en")}`,
      `${known.toLocaleString("en")} already there`,
    ];
    if (restored) counts.push(`${restored} restored`);
    if (masks) counts.push(`${masks} used as masks`);
    if (found) counts.push(`${counted(found, "cell")} found in fields`);
    const details = [...new Set(notes), ...skipped];
    const lines = details.slice(0, LISTED);
    if (added || known || restored || masks || (skipped.length && !isHeld))
      lines.unshift(`${counts.join("; ")}; ${skipped.length} skipped.`);
    if (details.length > LISTED) lines.push(`And ${details.length - LISTED} more.`);
    for (const earlier of this.$("messages").querySelectorAll(":not(.error).message"))
      earlier.remove();
    if (lines.length) this.tell(details.length ? "warning" : "success", lines);
    // After a long upload the person may be at work, so the page is not changed for them.
    if (isElsewhere && isHeld && done === 1 && !lines.length) {
      pageWanted.emit("data");
    } else if (isElsewhere) {
      const look = button("Look at it", () => pageWanted.emit("data"), "primary");
      const line = waiting
        ? "Masks, boxes or a table came too, so nothing is added until you have seen the plan."
        : "A table came too. It is not used until you have seen it.";
      this.tell("warning", [line], look);
    }
    ask();
  }

  /**
   * @param {"success" | "warning" | "error"} kind
   * @param {string[]} lines
   * @param {HTMLElement[]} buttons
   */
  tell(kind, lines, ...buttons) {
    const text = holding(element("div", "grow"), ...lines.map((line) => element("p", "", line)));
    const message = element("div", `message ${kind}`);
    const close = button("Close", () => message.remove());
    this.$("messages").append(holding(message, text, ...buttons, close));
    if (kind === "success") setTimeout(() => message.remove(), GOOD_NEWS_STAYS);
  }
}

/** The URL names the project, so that a reload, a link or a restarted server finds it. */
function showProjectInUrl() {
  const url = new URL(location.href);
  if (!page.projectName || url.searchParams.has("project")) return;
  url.searchParams.set("project", page.projectName);
  history.replaceState(history.state, "", url);
}

/** @param {Arguments} args */
export function mount(args) {
  const bar = builtOnce(args, (root) => new Bar(root));
  showProjectInUrl();
  if (page.projectName) setCookie("ecbm_project", page.projectName);
  bar.data = args.data;
  bar.trigger = args.setTriggerValue;
  bar.tellName();
  bar.draw();
}
