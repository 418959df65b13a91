// The case that a page has open, as its URL names it.
import { pageWanted } from "./connection.js";
import { page } from "./server.js";
import { remember } from "./tab.js";

/** The case that the URL names, if the URL is about this project; otherwise 0. */
export function caseInUrl() {
  const query = new URLSearchParams(location.search);
  const named = query.get("project") ?? page.projectName;
  const number = query.get("case") ?? "";
  return named === page.projectName && /^\d{1,15}$/.test(number) ? Number(number) : 0;
}

/**
 * @param {string} path of the page; nothing is done once the tab has left it
 * @param {number | null} number
 * @param {"push" | "replace"} how
 * @param {object | null} [state]
 */
export function showCaseInUrl(path, number, how, state = null) {
  if (location.pathname !== path) return;
  const query = new URLSearchParams({ project: page.projectName });
  if (number) query.set("case", String(number));
  history[how === "push" ? "pushState" : "replaceState"](state, "", `?${query}`);
}

/** @param {number} number */
export function openInReview(number) {
  remember(`place.${page.project}`, { case: number, example: -1 });
  pageWanted.emit("review");
}
