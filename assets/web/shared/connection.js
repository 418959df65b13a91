// Starts what every page shares, and asks every few seconds whether the project has changed.
import { outbox } from "./outbox.js";
import { noteScales } from "./pictures.js";
import { findReviewer, reviewer } from "./reviewer.js";
import { asServerError, call, page, ServerError } from "./server.js";
import { Signal } from "./signal.js";
import { uploader } from "./uploader.js";

/** @import { ProjectState } from "../types.js" */

const EVERY = 2000; // ms
const COLOURS = ["text", "page", "card", "line", "muted", "fill", "teal", "amber", "violet", "red"];

/** @type {Signal<ProjectState>} */
export const heard = new Signal();
/** @type {Signal<ServerError>} */
export const askingFailed = new Signal();
/** @type {Signal<string>} The bar answers this by going to the page of that name. */
export const pageWanted = new Signal();
let timer = 0;

export async function ask() {
  clearTimeout(timer);
  timer = setTimeout(ask, EVERY);
  outbox.adopt();
  const project = page.project;
  if (!project || document.hidden) return;
  const name = reviewer();
  const news = await call("state", { project }).catch(asServerError);
  if (project !== page.project || name !== reviewer()) return;
  if (news instanceof ServerError) return askingFailed.emit(news);
  noteScales(project, news.display);
  heard.emit(news);
}

/** Otherwise base.css's mixtures are worked out again for each element that is redrawn. */
function registerColours() {
  for (const name of COLOURS) {
    const property = { syntax: "<color>", inherits: true, initialValue: "transparent" };
    CSS.registerProperty?.({ name: `--${name}`, ...property });
  }
}

/** @param {import("../streamlit.js").PageData} data */
function connect({ base, token, identity, role, project, projectName, lineage }) {
  const isFirst = !page.base;
  const hasMoved = project !== page.project || lineage !== page.lineage;
  Object.assign(page, { base, token, identity, role, project, projectName, lineage });
  if (isFirst) {
    registerColours();
    findReviewer();
    outbox.adopt();
    uploader.adopt();
    document.addEventListener("visibilitychange", ask);
    addEventListener("beforeunload", (event) => {
      if (uploader.hasUnkept || outbox.items.some((item) => item.isUnkept)) event.preventDefault();
    });
  }
  if (isFirst || hasMoved) setTimeout(ask);
}

/**
 * Streamlit calls a component again on each run of the page. It is built only the first time.
 * @template T
 * @param {import("../streamlit.js").ComponentArguments<object>} args
 * @param {(root: HTMLElement) => T} build
 * @returns {T}
 */
export function builtOnce({ parentElement, data }, build) {
  connect(data);
  const root = /** @type {HTMLElement & { component?: T }} */ (
    parentElement.querySelector(".root")
  );
  root.dataset.role = page.role;
  root.component ??= build(root);
  return root.component;
}
