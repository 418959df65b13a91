// A component's elements, by id, and small things that every component needs.
import { element } from "../dom.js";
import { openDialog } from "./dialogs.js";

const DOUBLE_CLICK = 500; // ms
/** @type {WeakMap<Element, string>} */
const drawnFrom = new WeakMap();

/** @param {Element} root */
export function partsOf(root) {
  /** @type {Map<string, HTMLElement>} */
  const found = new Map();
  /** @param {string} id */
  const part = (id) => {
    if (!found.has(id)) found.set(id, /** @type {HTMLElement} */ (root.querySelector(`#${id}`)));
    return /** @type {HTMLElement} */ (found.get(id));
  };
  return Object.assign(part, {
    button: /** @type {(id: string) => HTMLButtonElement} */ (part),
    input: /** @type {(id: string) => HTMLInputElement} */ (part),
    select: /** @type {(id: string) => HTMLSelectElement} */ (part),
    dialog: /** @type {(id: string) => HTMLDialogElement} */ (part),
    image: /** @type {(id: string) => HTMLImageElement} */ (part),
    canvas: /** @type {(id: string) => HTMLCanvasElement} */ (part),
  });
}

/** @typedef {ReturnType<typeof partsOf>} Parts */

/**
 * Whether `content` differs from the last that was given for this node, which must then be redrawn.
 * @param {Element} node
 * @param {unknown} content all that the node's drawing depends on
 */
export function needsDrawing(node, content) {
  const signature = JSON.stringify(content);
  const hasChanged = signature !== drawnFrom.get(node);
  drawnFrom.set(node, signature);
  return hasChanged;
}

/**
 * Writing the same text again would make the browser lay the page out again.
 * @param {Element} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent === text) return;
  const only = node.childNodes.length === 1 && node.firstChild;
  if (text && only instanceof Text) only.data = text;
  else node.textContent = text;
}

/**
 * @param {number} n
 * @param {string} noun
 */
export function counted(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

/**
 * @param {string} label
 * @param {(event: MouseEvent) => unknown} act
 * @param {Record<string, string | number | boolean>} [attributes]
 */
export function button(label, act, className = "", attributes = {}) {
  const node = element("button", className, label, { type: "button", ...attributes });
  node.onclick = act;
  return node;
}

/**
 * Options whose values are their texts, after one with no value.
 * @param {string} prompt
 * @param {string[]} names
 */
export function optionsFor(prompt, names) {
  return [new Option(prompt, ""), ...names.map((name) => new Option(name, name))];
}

/**
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<string>} the value of the button that closed it; empty after Escape
 */
export function asked(dialog) {
  dialog.returnValue = "";
  openDialog(dialog);
  const answered = new AbortController();
  const options = { signal: answered.signal };
  return new Promise((resolve) => {
    const closed = () => {
      answered.abort();
      ignoreRestOfDoubleClick();
      resolve(dialog.returnValue);
    };
    // `close` comes a frame late, and a quick typist's next key would arrive before the answer.
    /** @param {SubmitEvent} event */
    const submitted = (event) => {
      if (event.defaultPrevented) return;
      event.preventDefault();
      dialog.close(event.submitter?.getAttribute("value") ?? "");
      closed();
    };
    dialog.addEventListener("submit", submitted, options);
    dialog.addEventListener("close", () => dialog.open || closed(), options);
  });
}

/** Its second click would land on whatever the dialog had covered. */
function ignoreRestOfDoubleClick() {
  /** @param {MouseEvent} event */
  const ignore = (event) => {
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopPropagation();
  };
  const options = { capture: true, signal: AbortSignal.timeout(DOUBLE_CLICK) };
  addEventListener("click", ignore, options);
  addEventListener("dblclick", ignore, options);
}
