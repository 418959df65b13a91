// The Cases page's filters. The tab remembers them, and the Review page's "next" follows them.
import { element, holding } from "../dom.js";
import { button, needsDrawing } from "../shared/parts.js";
import { asServerError, call, page } from "../shared/server.js";
import { filterOf, remember } from "../shared/tab.js";

/** @import { Filter, Listing, Schema } from "../types.js" */
/** @typedef {[value: unknown, text: string]} Choice */

export const STATUSES = ["open", "answered", "accepted", "bulk accepted", "skipped", "flagged"];
const TYPING = 250; // ms
/** @type {Record<string, keyof Filter>} */
const SELECTS = {
  "by-group": "group",
  "by-assignee": "assigned_to",
  "by-status": "status",
  "by-class": "class_name",
  "by-value": "value",
  "by-warning": "warning",
  "by-split": "split",
};

/**
 * @param {string} name
 * @param {number} [count]
 * @returns {Choice}
 */
function withCount(name, count = 0) {
  return [name, `${name || "No class"} (${count.toLocaleString("en")})`];
}

export class Filters {
  /** @type {Filter} */
  only = {};

  /**
   * @param {import("../shared/parts.js").Parts} $
   * @param {() => void} changed
   */
  constructor($, changed) {
    this.$ = $;
    this.changed = changed;
    for (const [id, field] of Object.entries(SELECTS)) {
      $(id).onchange = () => this.set({ [field]: JSON.parse($.select(id).value) ?? undefined });
    }
    let timer = 0;
    const search = () => {
      clearTimeout(timer);
      const name = $.input("by-name").value.trim() || undefined;
      if (name !== this.only.name) this.set({ name });
    };
    $("by-name").onchange = search;
    $("by-name").oninput = () => {
      clearTimeout(timer);
      timer = setTimeout(search, TYPING);
    };
    $("order").onchange = () =>
      this.set({ least_certain_first: $.select("order").value === "doubt" });
    $("clear-filters").onclick = () => {
      this.only = { least_certain_first: this.only.least_certain_first };
      $.input("by-name").value = "";
      this.set({});
    };
  }

  get isNarrowed() {
    return Object.keys(this.only).some((field) => field !== "least_certain_first");
  }

  enter() {
    this.only = filterOf(page.project);
    this.$.input("by-name").value = this.only.name ?? "";
    this.$.select("order").value = this.only.least_certain_first === false ? "added" : "doubt";
  }

  /** @param {Filter} changes in which undefined lifts a filter */
  set(changes) {
    remember(`filter.${page.project}`, { ...this.only, ...changes });
    this.only = filterOf(page.project);
    this.changed();
  }

  /**
   * @param {Listing} listing
   * @param {Schema} schema
   * @param {boolean} hasChanged whether the project has, since the last listing
   */
  draw({ counts }, schema, hasChanged) {
    /** @param {Record<string, number>} byName */
    const withCounts = (byName, names = Object.keys(byName)) =>
      names.map((name) => withCount(name, byName[name]));
    const classes =
      "" in counts.class && schema.classes.length ? [...schema.classes, ""] : schema.classes;
    const values = schema.concepts.flatMap(({ name, label, values }) =>
      values.map((value) => /** @type {Choice} */ ([[name, value], `${label}: ${value}`])),
    );
    this.#fill("by-status", withCounts(counts.status, STATUSES));
    this.#fill("by-class", withCounts(counts.class, classes));
    this.#fill("by-value", values);
    this.#fill("by-warning", withCounts(counts.warning));
    this.#fill("by-assignee", withCounts(counts.assigned));
    this.#fill("by-split", withCounts(counts.split));
    this.#fill("by-group", this.#groups);
    this.#drawClassCounts(classes, counts.class);
    this.$("clear-filters").hidden = !this.isNarrowed;
    if (hasChanged) this.#fetchGroups();
  }

  /** @type {Choice[]} */
  #groups = [];

  async #fetchGroups() {
    const project = page.project;
    const groups = await call("groups", { project }).catch(asServerError);
    if (groups instanceof Error || project !== page.project) return;
    this.#groups = groups.map(([name, count]) => withCount(name, count));
    this.#fill("by-group", this.#groups);
  }

  /**
   * A filter with nothing to choose from is hidden. One that is set always shows its choice.
   * @param {keyof typeof SELECTS} id
   * @param {Choice[]} choices
   */
  #fill(id, choices) {
    const select = this.$.select(id);
    const chosen = JSON.stringify(this.only[SELECTS[id]] ?? null);
    if (!needsDrawing(select, [choices, chosen])) return;
    select.replaceChildren(new Option("Any", "null"));
    for (const [value, text] of choices) select.add(new Option(text, JSON.stringify(value)));
    select.value = chosen;
    if (select.value !== chosen)
      select.add(new Option(String(JSON.parse(chosen)), chosen, true, true));
    select.classList.toggle("set", chosen !== "null");
    select.parentElement?.toggleAttribute("hidden", select.length === 1);
  }

  /**
   * @param {string[]} classes
   * @param {Record<string, number>} counts
   */
  #drawClassCounts(classes, counts) {
    const chips = classes
      .filter((name) => counts[name])
      .map((name) => {
        const isChosen = this.only.class_name === name;
        const choose = () => this.set({ class_name: isChosen ? undefined : name });
        const chip = button(name || "No class", choose, "toggle", { "aria-pressed": isChosen });
        return holding(chip, element("b", "", counts[name].toLocaleString("en")));
      });
    this.$("class-counts").replaceChildren(...chips);
  }
}
