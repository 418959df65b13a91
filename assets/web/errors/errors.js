// The Likely errors page: one doubted label at a time, which a key keeps or changes.
import { element } from "../dom.js";
import { CANT_TELL, Chooser } from "../label/chooser.js";
import { builtOnce, heard, pageWanted } from "../shared/connection.js";
import { enlarge } from "../shared/enlarged.js";
import { showGuide } from "../shared/guide.js";
import { listenForKeys } from "../shared/keyboard.js";
import { outbox } from "../shared/outbox.js";
import { needsDrawing, partsOf, setText } from "../shared/parts.js";
import { loadPicture, ofCase, showPicture } from "../shared/pictures.js";
import { nameNeeded, reviewer } from "../shared/reviewer.js";
import { asServerError, call, page } from "../shared/server.js";
import { recall, remember } from "../shared/tab.js";

/** @import { DoubtedLabel, ErrorsView } from "../types.js" */
/** @typedef {{ key: string, label: DoubtedLabel }} Verdict */

const UNDOABLE = 50;
/** By state: a title, a text, and a button with the page that it leads to. */
const IDLE = {
  study: ["A reader study is running", "Its labels can be checked once it has ended."],
  "no labels": [
    "There are no labels to check yet",
    "Add your table, and save its labels as somebody's answers. Answers from Review and Label are checked too.",
    "Add a table",
    "data",
  ],
  working: ["Checking the labels", "The first time, the model has to look at every image."],
  failed: ["The labels could not be checked", ""],
  "too few": ["Too few labels to check", "A label is compared with those of other cases."],
  rare: [
    "New errors have become rare",
    "Label > Progress says whether the table is at its target. It is under Project > Export.",
    "Go on anyway",
  ],
  done: ["No label is left to check", "The final labels are under Project > Export."],
  open: ["Loading…", ""],
};

/**
 * @param {DoubtedLabel} label
 * @returns {[number, number]}
 */
const placeOf = ({ ref, question }) => [ref.number, question.id];

class LikelyErrors {
  project = 0;
  /** @type {ErrorsView | null} */
  #view = null;
  /** @type {DoubtedLabel[]} the first is on the screen */
  #queue = [];
  /** @type {Verdict[]} the latest last */
  #verdicts = [];
  /** @type {Set<DoubtedLabel>} left for later, or on their way to the server */
  #passed = new Set();
  /** @type {Chooser | null} */
  #chooser = null;
  #isShown = false;
  #goesOn = false;
  #turn = 0;
  #loading = 0;

  /** @param {HTMLElement} root */
  constructor(root) {
    const $ = partsOf(root);
    this.root = root;
    this.$ = $;
    const keep = () => this.#decide(this.#label?.value);
    const change = () => this.#decide(this.#label?.suggested);
    const magnify = () => enlarge(root, this.#label?.ref);
    const guide = () => this.#label && showGuide(root, page.project, this.#label.question);
    $("keep").onclick = (event) => event.detail > 1 || keep();
    $("change").onclick = (event) => event.detail > 1 || change();
    $("stage").onclick = magnify;
    $("open-guide").onclick = guide;
    $("leave-out").onclick = () => this.#leaveOut();
    $("back").onclick = () => this.#undo();
    $("way-on").onclick = () => this.#goOn();
    listenForKeys(
      root,
      {
        confirm: ["Keep the label", keep],
        confirmSelected: ["Change it to the suggestion", change],
        value: ["Give it that value"],
        cantTell: ["Nobody can tell, so leave it empty"],
        enlarge: ["Enlarge the image", magnify],
        leaveOut: ["Leave it for later", () => this.#leaveOut()],
        undo: ["Undo", () => this.#undo()],
        guide: ["Show the definition", guide],
      },
      (event) => !/^[yxug]$/.test(event.key) && this.#chooser?.press(event),
    );
    heard.listen(root, () => {
      if (!this.#label && !this.#loading) this.#load();
    });
  }

  get #label() {
    return this.#view?.state === "rare" && !this.#goesOn ? undefined : this.#queue.at(0);
  }

  start() {
    this.project = page.project;
    [this.#view, this.#queue, this.#goesOn] = [null, [], false];
    this.#passed.clear();
    this.#verdicts = recall(`verdicts.${this.project}`, []);
    this.#load();
  }

  /** Fetches what comes next. The label on the screen stays, even if the order has changed. */
  async #load() {
    const turn = ++this.#turn;
    const wanted = { project: page.project, left_out: [...this.#passed].map(placeOf) };
    this.#loading++;
    const view = await call("likely-errors", wanted).catch(asServerError);
    this.#loading--;
    if (turn !== this.#turn || !this.root.isConnected) return;
    if (view instanceof Error) {
      this.#view ??= { state: "failed", labels: [], found: "", left: "", news: view.message };
    } else {
      const shown = view.state === "study" ? [] : this.#queue.slice(0, this.#label ? 1 : 0);
      const known = [...shown, ...this.#passed].map((each) => String(placeOf(each)));
      const next = view.labels.filter((each) => !known.includes(String(placeOf(each))));
      this.#view = view;
      this.#queue = [...shown, ...next];
      for (const { ref } of next) loadPicture(ofCase("region", ref)).catch(() => {});
    }
    this.#draw();
  }

  /** @param {string | null | undefined} value */
  async #decide(value) {
    const label = this.#label;
    if (!label || value === undefined || !this.#isShown) return;
    if (!reviewer()) return nameNeeded.emit();
    const { ref, question, suggested, doubt, name } = label;
    const about = { project: page.project, cases: [ref], edition: question.edition };
    const shown = { question: question.name, was: label.value, suggested, doubt };
    const saving = outbox.add({ kind: "verdict", ...about, ...shown, value }, { about: name });
    const verdict = { key: outbox.items.at(-1)?.key ?? "", label };
    this.#keepVerdicts([...this.#verdicts, verdict]);
    const what = value === label.value ? "kept as" : "changed to";
    // The case's other labels were doubted in the light of this one.
    const stays = (/** @type {DoubtedLabel} */ each) =>
      each === label || each.ref.number !== ref.number;
    if (value !== label.value) this.#queue = this.#queue.filter(stays);
    this.#pass(label, `${name}: ${question.label} ${what} ${value ?? CANT_TELL}.`);
    const { outcome } = await saving;
    if (outcome === "refused") {
      this.#keepVerdicts(this.#verdicts.filter((each) => each !== verdict));
      setText(this.$("news"), "");
    }
    this.#passed.delete(label);
    this.#load();
  }

  #leaveOut() {
    if (!this.#label) return;
    this.#pass(this.#label, "Left for later. It comes again when you next open this page.");
    this.#load();
  }

  /**
   * @param {DoubtedLabel} label
   * @param {string} news
   */
  #pass(label, news) {
    this.#turn++; // a reply that is on its way may still list it
    this.#passed.add(label);
    this.#queue.shift();
    setText(this.$("news"), news);
    this.#draw();
  }

  async #undo() {
    const last = this.#verdicts.at(-1);
    if (!last) return;
    const { key, label } = last;
    this.#keepVerdicts(this.#verdicts.slice(0, -1));
    const action = { project: page.project, cases: [label.ref], undoes: key };
    const undoing = outbox.add({ kind: "undo_verdict", ...action }, { about: label.name });
    this.#turn++;
    this.#queue.unshift(label);
    if (this.#view) this.#view.state = "open";
    setText(this.$("news"), "Undone.");
    this.#draw();
    if ((await undoing).outcome === "refused") {
      this.#queue = this.#queue.filter((each) => each !== label);
      setText(this.$("news"), "");
    }
    this.#load();
  }

  /** @param {Verdict[]} verdicts */
  #keepVerdicts(verdicts) {
    this.#verdicts = verdicts.slice(-UNDOABLE);
    remember(`verdicts.${this.project}`, this.#verdicts);
  }

  #goOn() {
    const elsewhere = this.#view && IDLE[this.#view.state][3];
    if (elsewhere) return pageWanted.emit(elsewhere);
    this.#goesOn = true;
    this.#draw();
  }

  #draw() {
    const { $ } = this;
    const label = this.#label;
    const { state = "open", found = "", left = "", news = "" } = this.#view ?? {};
    $("doubted").hidden = $("leave-out").hidden = !label;
    $("empty").hidden = Boolean(label);
    $.button("back").disabled = !this.#verdicts.length;
    setText($("found"), found);
    setText($("left"), left);
    const [title, text, wayOn = ""] = IDLE[state];
    setText($("empty-title"), title);
    setText($("empty-text"), `${text} ${news}`);
    setText($("way-on"), wayOn);
    $("way-on").hidden = !wayOn;
    if (needsDrawing($("doubted"), label ?? null)) this.#show(label);
    this.#drawBusy();
  }

  #drawBusy() {
    const isBusy = this.#label ? !this.#isShown : this.#view?.state === "open";
    this.root.setAttribute("aria-busy", String(isBusy));
  }

  /** @param {DoubtedLabel | undefined} label */
  async #show(label) {
    const { $ } = this;
    [this.#isShown, this.#chooser] = [false, null];
    if (!label) return;
    setText($("title"), label.question.label);
    setText($("name"), `Case ${label.ref.number} · ${label.name}`);
    setText($("by"), `Labelled by ${label.by}`);
    setText($("value"), label.value);
    setText($("suggested"), label.suggested);
    this.#chooser = new Chooser(label.question, (value) => this.#decide(value));
    this.#chooser.highlight(label.value);
    $("values").replaceChildren(this.#chooser.node);
    $("why").replaceChildren(...label.why.map((text) => element("li", "", text)));
    $("others-title").hidden = !label.others.length;
    $("others").replaceChildren(
      ...label.others.flatMap(([name, value]) => [
        element("dt", "", name),
        element("dd", "", value),
      ]),
    );
    const outcome = await showPicture($("stage"), ofCase("region", label.ref), "The image");
    if (outcome === "replaced" || label !== this.#label) return;
    this.#isShown = true; // no key decides about an image that has not been seen
    this.#drawBusy();
  }
}

/** @param {import("../streamlit.js").ComponentArguments<object>} args */
export function mount(args) {
  const errors = builtOnce(args, (root) => new LikelyErrors(root));
  if (errors.project !== page.project) errors.start();
}
