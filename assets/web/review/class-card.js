// The class: who chose it, its probabilities before and after, and the next question.
import { element, holding, setPressed } from "../dom.js";
import { button, needsDrawing, optionsFor, setText } from "../shared/parts.js";
import { placeForDigit } from "../shared/value-keys.js";

/** @import { Schema, View } from "../types.js" */

const CLASS = ""; // the class question's name
const CANT_TELL = " "; // an option's value; no class is named so
const MOST_BUTTONS = 12;

function emptyRow() {
  const line = holding(element("div", "bar"), element("span", "grow"), element("span", "figure"));
  const meters = [element("div", "meter"), element("div", "meter before")];
  return holding(element("div", "class"), line, ...meters);
}

/**
 * @param {Element} row as `emptyRow` makes it
 * @param {View["classes"][number]} entry
 * @param {boolean} isAnswered
 */
function filled(row, { name, was, now, figure, threshold }, isAnswered) {
  const [line, after, before] = /** @type {HTMLElement[]} */ (Array.from(row.children));
  setText(line.children[0], name);
  setText(line.children[1], figure);
  after.style.setProperty("--p", `${now * 100}%`);
  after.classList.toggle("with-threshold", Boolean(threshold));
  if (threshold) after.style.setProperty("--threshold", `${threshold * 100}%`);
  before.style.setProperty("--p", `${isAnswered ? was * 100 : 0}%`);
  return row;
}

export class ClassCard {
  /** @type {string[]} */
  #classes = [];
  /** An outcome comes from a table, so nobody is offered to set it. */
  #isOutcome = false;

  /** @param {import("./review-panel.js").Panel} panel */
  constructor(panel) {
    const { $ } = panel;
    this.panel = panel;
    $("own-class").onchange = () => {
      this.#choose($.select("own-class").value);
      $("own-class").blur(); // or the next shortcut would pick a class by its letter
    };
    $("question").onclick = () => panel.list.goTo(panel.list.suggested());
    $("class-guide").onclick = () => panel.explain(CLASS);
  }

  /** @param {string} option */
  #choose(option) {
    if (!option) this.panel.send("release", { concept: CLASS });
    else if (option === CANT_TELL) this.panel.send("cant_tell", { concept: CLASS });
    else this.panel.send("answer", { concept: CLASS, value: option });
  }

  /** @param {number} index among the classes. Choosing one's own again takes it back. */
  chooseAt(index) {
    const name = this.#classes[index];
    if (name && !this.#isOutcome) this.#choose(name === this.panel.live?.knownClass ? "" : name);
  }

  /** @param {string} digit */
  chooseByDigit(digit) {
    const present = this.#classes.indexOf(this.panel.live?.knownClass ?? "");
    this.chooseAt(placeForDigit(this.#classes, digit, present) ?? -1);
  }

  /** @param {Schema} schema */
  setSchema({ classes, classQuestion }) {
    const { $ } = this.panel;
    this.#classes = classes;
    $("own-class").replaceChildren(...optionsFor("", classes), new Option("Can't tell", CANT_TELL));
    for (const id of ["own-class", "verdict", "verdict-note"]) $(id).hidden = !classes.length;
    this.#isOutcome = Boolean(classQuestion?.isOutcome);
    if (this.#isOutcome) $("own-class").hidden = true;
    $("class-guide").hidden = !classQuestion?.hasGuide;
  }

  /** @param {View} view */
  update(view) {
    const { $ } = this.panel;
    const { heading, note, isDoubtful } = view.verdict;
    setText($("verdict"), heading);
    $("verdict").classList.toggle("uncertain", isDoubtful);
    const longestWord = Math.max(...heading.split(" ").map((word) => word.length));
    $("verdict").style.setProperty("--letters", String(longestWord));
    setText($("verdict-note"), note);
    setText($("risk"), view.risk?.text ?? "");
    if (view.risk) $("risk").title = view.risk.basis;
    setText($("class-caution"), view.cautions[CLASS] ?? "");
    setText($("classes-title"), view.classes.length ? view.classesTitle : "");
    const own = view.cantTell.includes(CLASS) ? CANT_TELL : (view.knownClass ?? "");
    const select = $.select("own-class");
    if (select.value !== own) select.value = own;
    setText(select.options[0], own ? "Take my class back" : "Set the class yourself…");
    $("why-toggle").toggleAttribute("hidden", !view.classes.length);
    this.#drawClasses(view);
    this.#drawQuestion(view);
  }

  /** @param {View} view */
  #drawClasses(view) {
    const figures = view.classes.map(({ name, figure, threshold }) => [name, figure, threshold]);
    const own = [view.hasAnswers, view.knownClass, view.study?.reading];
    if (!needsDrawing(this.panel.$("classes"), [this.panel.schema.key, figures, own])) return;
    if (view.classes.length) {
      // Rows that are there already are kept, which makes a click quicker.
      const drawn = this.panel.$("classes").querySelectorAll("#classes > .class");
      const rows = view.classes.map((entry, i) =>
        view.study
          ? this.#choosable(entry, view)
          : filled(drawn[i] ?? emptyRow(), entry, view.hasAnswers),
      );
      if (!view.study && rows.length === drawn.length) return;
      this.panel.$("classes").replaceChildren(...rows);
      return;
    }
    const offered = this.#classes.length <= MOST_BUTTONS && !this.#isOutcome ? this.#classes : [];
    const buttons = offered.map((name, index) => {
      const node = button(name, () => this.chooseAt(index), "toggle choice");
      setPressed(node, name === view.knownClass);
      return node;
    });
    this.panel.$("classes").replaceChildren(...buttons);
  }

  /**
   * In a study the class must be answered, so a click on its row does that.
   * @param {View["classes"][number]} entry
   * @param {View} view
   */
  #choosable(entry, view) {
    const node = button(
      "",
      () => this.chooseAt(this.#classes.indexOf(entry.name)),
      "choice weighed",
    );
    setPressed(node, entry.name === view.knownClass);
    return holding(node, filled(emptyRow(), entry, view.hasAnswers && view.study?.reading === 1));
  }

  /** @param {View} view */
  #drawQuestion({ outlook, question }) {
    const node = this.panel.$.button("question");
    node.toggleAttribute("hidden", !outlook);
    if (!outlook || node.textContent === outlook.title + outlook.chance) return;
    node.disabled = !question;
    node.className = question ? "" : "done";
    node.replaceChildren(
      element("div", "", outlook.title),
      element("div", "small", outlook.chance),
    );
  }
}
