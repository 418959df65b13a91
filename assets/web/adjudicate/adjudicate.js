// The Adjudicate page: one disputed case at a time. Choices stay in the tab until they are saved.
import { element } from "../dom.js";
import { PlainViewer } from "../review/plain-viewer.js";
import { caseInUrl, showCaseInUrl } from "../shared/address.js";
import { builtOnce, heard } from "../shared/connection.js";
import { showGuide } from "../shared/guide.js";
import { outbox } from "../shared/outbox.js";
import { counted, partsOf, setText } from "../shared/parts.js";
import { pictureOf } from "../shared/pictures.js";
import { nameNeeded, reviewer } from "../shared/reviewer.js";
import { asServerError, call, page } from "../shared/server.js";
import { recall, remember } from "../shared/tab.js";
import { placeForDigit } from "../shared/value-keys.js";
import { chosenFor, isContested, tableOf } from "./table.js";

/** @import { Dispute, DisputedQuestion, Disputes } from "../types.js" */
/** @typedef {"case" | "unsettled" | "next" | "previous"} Way */

class Adjudication {
  project = 0;
  /** @type {Disputes | null} */
  #found = null;
  /** @type {import("./table.js").Choices} */
  #choices = new Map();
  #active = 0;
  #turn = 0;
  #isMoving = false;
  #news = "";

  /** @param {HTMLElement} root */
  constructor(root) {
    const $ = partsOf(root);
    this.root = root;
    this.$ = $;
    this.path = location.pathname;
    this.viewer = new PlainViewer($);
    $("back").onclick = () => this.#move("previous");
    $("next").onclick = () => this.#move("next");
    $("look-back").onclick = () => this.#move("next");
    $("save").onclick = (event) => event.detail > 1 || this.#save();
    $("note").oninput = () => this.#keepDraft();
    const listener = (/** @type {KeyboardEvent} */ event) =>
      root.isConnected ? this.#key(event) : document.removeEventListener("keydown", listener);
    document.addEventListener("keydown", listener);
    addEventListener("popstate", () => {
      if (root.isConnected && location.pathname === this.path) this.start();
    });
    outbox.changed.listen(root, () => this.#drawStatus());
    heard.listen(root, (state) => {
      if (this.#isMoving || state.revision === this.#found?.revision) return;
      this.#go(this.#dispute ? "case" : "unsettled", this.#number, "replace");
    });
  }

  get #dispute() {
    return this.#found?.dispute ?? null;
  }

  get #number() {
    return this.#dispute?.case.number ?? 0;
  }

  get #contested() {
    return this.#dispute?.questions.filter(isContested) ?? [];
  }

  start() {
    this.project = page.project;
    this.#found = null;
    this.#go(caseInUrl() ? "case" : "unsettled", caseInUrl(), "replace");
  }

  /** @param {Way} way */
  #move(way) {
    if (!this.#isMoving) this.#go(way, this.#number, "push");
  }

  /**
   * @param {Way} way
   * @param {number} from
   * @param {"push" | "replace"} how
   * @returns {Promise<void>}
   */
  async #go(way, from, how) {
    const turn = ++this.#turn;
    const { project } = page;
    const shown = this.#number;
    this.#setMoving(way !== "case" || from !== shown);
    const found = await call("dispute", { project, way, case: from }).catch(asServerError);
    const scan = found instanceof Error ? null : found.dispute?.case;
    const picture = scan && (await pictureOf(project, scan.image).catch(() => null));
    if (turn !== this.#turn || !this.root.isConnected) return;
    if (found instanceof Error) {
      if (found.isGone && way === "case") return this.#go("unsettled", from, "replace");
      this.#news = found.message;
    } else {
      // The names of unsaved choices may have passed to other values.
      if (found.dispute?.edition !== this.#dispute?.edition) this.#choices.clear();
      this.#found = found;
      if (found.dispute && this.#number !== shown) this.#open(found.dispute, picture ?? null);
      showCaseInUrl(this.path, this.#number, this.#number === shown ? "replace" : how);
    }
    this.#setMoving(false);
    this.#draw();
  }

  /** @param {boolean} isMoving */
  #setMoving(isMoving) {
    this.#isMoving = isMoving;
    this.$.input("note").readOnly = isMoving;
    this.root.classList.toggle("moving", isMoving);
    this.#drawStatus();
  }

  /**
   * @param {Dispute} dispute
   * @param {string | null} picture
   */
  #open({ case: scan, edition }, picture) {
    const { $ } = this;
    /** @type {{ choices: [string, string | null][], edition?: number, note: string }} */
    const draft = recall(this.#draftName, { choices: [], note: "" });
    this.#choices = new Map(draft.edition === edition ? draft.choices : []);
    $.input("note").value = draft.note;
    this.#active = Math.max(0, this.#firstUndecided());
    this.#news = "";
    setText($("name"), [scan.name, scan.group].filter(Boolean).join(" · "));
    this.viewer.show(page.project, scan, picture);
  }

  get #draftName() {
    return `settling.${page.project}.${this.#number}`;
  }

  #keepDraft() {
    const [choices, note] = [[...this.#choices], this.$.input("note").value];
    remember(this.#draftName, { choices, edition: this.#dispute?.edition, note });
  }

  #firstUndecided() {
    return this.#contested.findIndex((each) => chosenFor(each, this.#choices) === undefined);
  }

  /**
   * @param {DisputedQuestion | undefined} question
   * @param {string | null | undefined} value
   */
  #choose(question, value) {
    if (!question || value === undefined || this.#isMoving) return;
    this.#choices.set(question.name, value);
    this.#keepDraft();
    const undecided = this.#firstUndecided();
    this.#active = undecided < 0 ? this.#contested.indexOf(question) : undecided;
    this.#news = "";
    this.#draw();
    this.$("sides").focus(); // the button is drawn anew, and Enter is to save
  }

  /** A note goes with the choices that have changed or, if none has, with every settlement. */
  async #save() {
    const dispute = this.#dispute;
    if (!dispute || this.#isMoving) return;
    if (!reviewer()) return nameNeeded.emit();
    const note = this.$.input("note").value.trim();
    const decided = this.#contested.filter((each) => chosenFor(each, this.#choices) !== undefined);
    const changed = decided.filter(
      (each) => chosenFor(each, this.#choices) !== each.settled?.value,
    );
    const toSave = changed.length || !note ? changed : decided;
    if (!toSave.length && this.#firstUndecided() >= 0) {
      this.#news = "Choose a value first, or press Next to leave this dispute for later.";
      return this.#draw();
    }
    const { number, image, box, name } = dispute.case;
    const cases = [{ number, image: image.slice(0, 16), whole: !box, box }];
    const { edition } = dispute;
    const about = { project: page.project, cases, note, edition };
    const saving = toSave.map((each) => {
      const settlement = { question: each.name, value: chosenFor(each, this.#choices) ?? null };
      return outbox.add({ kind: "adjudicate", ...about, ...settlement }, { about: name });
    });
    remember(this.#draftName, null);
    const turn = ++this.#turn;
    this.#setMoving(true);
    const results = await Promise.all(saving);
    if (turn !== this.#turn) return;
    this.#choices.clear();
    this.$.input("note").value = "";
    const isRefused = results.some(({ outcome }) => outcome === "refused");
    this.#go(isRefused ? "case" : "unsettled", number, "push");
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    const { $ } = this;
    const target = /** @type {HTMLElement} */ (event.composedPath()[0]);
    const { key } = event;
    if (!this.#dispute || event.defaultPrevented || event.ctrlKey || event.metaKey) return;
    if (event.altKey || event.isComposing || (event.repeat && key === "Enter")) return;
    if (target === $("note")) {
      if (key !== "Escape" && (key !== "Enter" || event.shiftKey)) return;
      event.preventDefault();
      if (key === "Escape" || reviewer()) $("sides").focus(); // else the name is asked for first
      if (key === "Enter") this.#save();
      return;
    }
    const keepsItsKeys = "dialog, input, select, textarea, [role=menu], [role=listbox]";
    if (target.closest?.(keepsItsKeys)) return;
    const run = this.#actionOf(key);
    const isForAControl = key === "Enter" && target.matches?.("button, a");
    if (!run || isForAControl) return;
    event.preventDefault();
    run();
  }

  /** @param {string} key */
  #actionOf(key) {
    const question = this.#contested.at(this.#active);
    const edition = this.#dispute?.edition ?? 0;
    /** @param {number} step */
    const moveBy = (step) => () => {
      this.#active = Math.min(this.#contested.length - 1, Math.max(0, this.#active + step));
      this.#draw();
    };
    if (question && /^\d$/.test(key)) {
      const present = question.values.indexOf(chosenFor(question, this.#choices) ?? "");
      const place = placeForDigit(question.values, key, present);
      if (place !== undefined) return () => this.#choose(question, question.values[place]);
    }
    /** @type {Record<string, () => unknown>} */
    const actions = {
      0: () => this.#choose(question, null),
      ArrowDown: moveBy(1),
      j: moveBy(1),
      ArrowUp: moveBy(-1),
      k: moveBy(-1),
      Enter: () => this.#save(),
      m: () => this.$("note").focus(),
      b: () => this.#move("previous"),
      n: () => this.#move("next"),
      g: () => question && showGuide(this.root, page.project, { ...question, edition }),
      x: () => this.$("full-screen").click(),
    };
    return actions[key];
  }

  #draw() {
    const { $ } = this;
    const dispute = this.#dispute;
    $("panel").hidden = !dispute;
    $("empty").hidden = Boolean(dispute);
    if (!dispute) return this.#drawEmpty();
    const active = this.#contested.at(this.#active)?.name ?? "";
    const choose = this.#choose.bind(this);
    $("table").replaceChildren(...tableOf(dispute, this.#choices, active, choose));
    $("table").querySelector(".active")?.scrollIntoView({ block: "nearest" });
    const notices = [
      this.#news,
      dispute.unfinished.length && `Not finished yet by: ${dispute.unfinished.join(", ")}.`,
      !this.#contested.length && "Nothing is disputed in this case.",
    ];
    $("alerts").replaceChildren(...notices.flatMap((text) => (text ? element("p", "", text) : [])));
  }

  #drawEmpty() {
    const { $ } = this;
    const settled = this.#found?.all ?? 0;
    const title = settled ? "Every dispute is settled" : "There is no dispute";
    const text = settled
      ? `${counted(settled, "case")} adjudicated. The final labels are under Project > Export.`
      : "A case comes here when two people give different answers to one question.";
    setText($("empty-title"), this.#found ? title : "The disputes could not be loaded");
    setText($("empty-text"), this.#found ? text : this.#news);
    $("look-back").hidden = !settled;
  }

  #drawStatus() {
    const { place, all = 0, unsettled = 0 } = this.#found ?? {};
    const parts = [
      outbox.items.length && (outbox.problem ? "not saved yet" : "saving…"),
      place && `Dispute ${place.toLocaleString("en")} of ${all.toLocaleString("en")}`,
      `${unsettled.toLocaleString("en")} to settle`,
    ];
    setText(this.$("status"), parts.filter(Boolean).join(" · "));
    this.root.setAttribute("aria-busy", String(this.#isMoving || outbox.items.length > 0));
  }
}

/** @param {import("../streamlit.js").ComponentArguments<object>} args */
export function mount(args) {
  const adjudication = builtOnce(args, (root) => new Adjudication(root));
  if (adjudication.project !== page.project) adjudication.start();
}
