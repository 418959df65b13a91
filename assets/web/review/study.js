// What the Review page says and checks for a reader in a study.
import { counted } from "../shared/parts.js";

/** @import { Schema, Study, View } from "../types.js" */

const NAMED = 4; // questions in one sentence

/** @param {string[]} names */
function listed(names) {
  const more = names.length > NAMED ? ` and ${names.length - NAMED} more` : "";
  return names.slice(0, NAMED).join(", ") + more;
}

/**
 * The questions that must be answered and are not, each with its label.
 * @param {Study} study
 * @param {Schema} schema
 */
export function unanswered(study, { classQuestion, concepts, numbers }) {
  const titled = concepts.map(({ name, label, askedAs, group }) => ({
    name,
    label: askedAs === name ? label : (group ?? label),
  }));
  const all = [...(classQuestion ? [classQuestion] : []), ...titled, ...numbers];
  return all.filter(({ name }) => study.unanswered.includes(name));
}

/** @param {{ label: string }[]} questions */
export function stillToAnswer(questions) {
  return `Still to answer: ${listed([...new Set(questions.map(({ label }) => label))])}.`;
}

/**
 * The sentence over the questions.
 * @param {View} view
 * @param {Study} study
 * @param {Schema} schema
 */
export function briefing(view, study, schema) {
  const open = unanswered(study, schema);
  if (study.reading === 1) {
    const how = view.model ? "Only what you click counts as your answer." : "Blind reading.";
    const ready = study.isFinished ? "You have finished this case." : "You can finish it now.";
    return `${how} ${open.length ? stillToAnswer(open) : ready}`;
  }
  if (open.length) return `With the model. ${stillToAnswer(open)}`;
  const differing = schema.concepts
    .filter((_, i) => view.answered[i] >= 0 && ![-1, view.answered[i]].includes(view.inferred[i]))
    .map(({ label }) => label);
  if (view.knownClass && view.predictedClass && view.knownClass !== view.predictedClass) {
    differing.unshift("Class");
  }
  let opinion = differing.length ? `differs on: ${listed(differing)}` : "agrees with your answers";
  if (!view.model) opinion = "has no opinion here";
  return `Your blind answers are kept. The model ${opinion}. Change what you wish, and finish.`;
}

/** @param {Study} study */
export function finishLabel({ reading, readings, isFinished }) {
  if (reading < readings) return "Finish, and see the model";
  return isFinished ? "Next unfinished case" : "Finish this case";
}

/** @param {Study} study */
export function readerProgress({ finished, assigned }) {
  return `${finished.toLocaleString("en")} of ${counted(assigned, "case")} finished`;
}
