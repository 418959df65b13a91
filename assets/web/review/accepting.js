// What is on the screen, as an acceptance records it.

/** @import { AcceptAction, Schema, View } from "../types.js" */

/**
 * The model's values that this person can see, and has not answered themselves.
 * @param {View} view
 * @param {Schema} schema
 */
export function valuesOnScreen(view, schema) {
  /** @type {NonNullable<AcceptAction["labels"]>} */
  const labels = {};
  const { value, source, probability } = view.shownClass;
  if (value !== null && source !== "confirmed" && source !== "cant_tell") {
    labels[""] = [value, source, probability];
  }
  let start = 0;
  for (const [g, { name, values }] of schema.concepts.entries()) {
    const shown = view.shown[g];
    const isOwn = view.answered[g] >= 0 || view.cantTell.includes(name);
    if (shown >= 0 && !isOwn) {
      const from = shown === view.before.shown[g] ? "predicted" : "propagated";
      const thousandths = view.p[start + shown];
      labels[name] = [values[shown], from, thousandths < 0 ? null : thousandths / 1000];
    }
    start += values.length;
  }
  return labels;
}
