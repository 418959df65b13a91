// When a question is asked: always, or only if another has certain values.
import { element, holding } from "../dom.js";
import { needsDrawing } from "../shared/parts.js";

/** @typedef {Record<string, string[]>} OnlyIf as in a form file; empty for "always" */
/** @typedef {{ name: string, label: string, values: string[], isSeveral: boolean }} Parent */

/**
 * @param {OnlyIf} onlyIf
 * @param {Parent[]} parents
 */
export function conditionInWords(onlyIf, parents) {
  const [name, values] = Object.entries(onlyIf)[0] ?? [];
  if (!(name && values)) return "Always";
  const parent = parents.find((each) => each.name === name);
  const verb = parent?.isSeveral ? "includes" : "is";
  return `Only if ${parent?.label ?? name} ${verb} ${values.join(" or ") || "…"}`;
}

export class ConditionControls {
  node = element("div", "bar condition");

  /** @param {(onlyIf: OnlyIf) => void} changed also while no value is ticked yet */
  constructor(changed) {
    this.changed = changed;
  }

  /**
   * @param {OnlyIf} onlyIf
   * @param {Parent[]} parents
   */
  draw(onlyIf, parents) {
    if (!needsDrawing(this.node, [onlyIf, parents])) return;
    const [name, chosen] = Object.entries(onlyIf)[0] ?? ["", []];
    const isMissing = name && !parents.some((each) => each.name === name);
    const offered = isMissing
      ? [...parents, { name, label: name, values: chosen, isSeveral: false }]
      : parents;
    const parent = offered.find((each) => each.name === name);
    const options = offered.map(
      (each) =>
        new Option(`only if ${each.label} ${each.isSeveral ? "includes" : "is"}`, each.name),
    );
    const select = element("select", "", "", { "aria-label": "When it applies" });
    select.append(new Option("to every case", ""), ...options);
    select.value = name;
    select.onchange = () => this.changed(select.value ? { [select.value]: [] } : {});
    const boxes = [...new Set([...(parent?.values ?? []), ...chosen])].map((value) => {
      const box = element("input", "", "", { type: parent?.isSeveral ? "radio" : "checkbox" });
      box.checked = chosen.includes(value);
      box.onchange = () => {
        const others = parent?.isSeveral ? [] : chosen.filter((each) => each !== value);
        this.changed({ [name]: box.checked ? [...others, value] : others });
      };
      return holding(element("label"), box, ` ${value}`);
    });
    const hint = name && !chosen.length ? [element("span", "wanted", "Choose an answer")] : [];
    const controls = () => Array.from(this.node.querySelectorAll("select, input"));
    const focused = controls().findIndex((each) => each.matches(":focus"));
    this.node.replaceChildren("It applies", select, ...boxes, ...hint);
    /** @type {HTMLElement | undefined} */ (controls()[focused])?.focus();
  }
}
