// The readers' answers side by side: a column for each reader, and a row for each question.
import { element, holding, setPressed } from "../dom.js";
import { button } from "../shared/parts.js";
import { digitsOf } from "../shared/value-keys.js";

/** @import { Dispute, DisputedQuestion } from "../types.js" */
/** @typedef {Map<string, string | null>} Choices by question; null is "can't tell" */

/** @param {DisputedQuestion} question */
export function isContested({ isDisputed, settled }) {
  return isDisputed || settled !== null;
}

/**
 * Undefined while nothing is chosen or settled.
 * @param {DisputedQuestion} question
 * @param {Choices} choices
 */
export function chosenFor({ name, settled }, choices) {
  return choices.has(name) ? choices.get(name) : settled?.value;
}

/** @param {DisputedQuestion["said"][number]} said */
function answerCell({ value, how, atFirst }) {
  const cell = holding(element("td"), element("div", "given", value ?? (how || "–")));
  if (how === "accepted") cell.append(element("div", "small", "the model's, accepted"));
  if (atFirst) cell.append(element("div", "small", `at first: ${atFirst}`));
  return cell;
}

/** @param {DisputedQuestion} question */
export function answerRow({ label, said }) {
  const heading = element("th", "", label, { scope: "row" });
  return holding(element("tr"), heading, ...said.map(answerCell));
}

/**
 * @param {DisputedQuestion} question
 * @param {Choices} choices
 * @param {(value: string | null) => void} choose
 */
function settlementRow(question, choices, choose) {
  const { settled, values, said } = question;
  const chosen = chosenFor(question, choices);
  const digits = digitsOf(values);
  const offered = [...values, null].map((value, index) => {
    const node = button(value ?? "Can't tell", () => choose(value), "toggle");
    const key = value === null ? !digits.includes("0") && "0" : digits[index];
    if (key) node.prepend(element("b", "", key, { "aria-hidden": true }));
    setPressed(node, value === chosen);
    return node;
  });
  let state = settled ? `Settled by ${settled.by}${settled.note ? `: “${settled.note}”` : ""}` : "";
  if (chosen !== settled?.value) state = "Not saved yet";
  const cell = element("td", "", "", { colspan: said.length + 1 });
  holding(cell, holding(element("div", "offered"), ...offered), element("div", "small", state));
  return holding(element("tr"), cell);
}

/**
 * @param {Dispute} dispute
 * @param {Choices} choices
 * @param {string} active the question that the keys are at
 * @param {(question: DisputedQuestion, value: string | null) => void} choose
 */
export function tableOf({ readers, questions }, choices, active, choose) {
  const names = readers.map(({ name, hasFlagged, isOutsideStudy }) => {
    const who = isOutsideStudy ? `${name}, outside the study` : name;
    return element("th", "", hasFlagged ? `${who} (flagged it)` : who, { scope: "col" });
  });
  const parts = [holding(element("thead"), holding(element("tr"), element("td"), ...names))];
  for (const question of questions.filter(isContested)) {
    const state = question.name === active ? "contested active" : "contested";
    const body = element("tbody", state, "", { "data-question": question.name });
    const settlement = settlementRow(question, choices, (value) => choose(question, value));
    parts.push(holding(body, answerRow(question), settlement));
  }
  if (readers.some(({ note }) => note)) {
    const notes = readers.map(({ note }) => element("td", "", note));
    const row = holding(element("tr"), element("th", "", "Note", { scope: "row" }), ...notes);
    parts.push(holding(element("tbody", "notes"), row));
  }
  const agreed = questions.filter((question) => !isContested(question));
  return [...parts, holding(element("tbody", "agreed"), ...agreed.map(answerRow))];
}
