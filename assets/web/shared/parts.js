// A component's elements, by id, and small things that every component needs.
import { element } from "../dom.js";
import { openDialog } from "./dialogs.js";

const DOUBLE_CLICK = 500; // ms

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
 * @param {() => void} act
 */
export function button(label, act) {
  const node = element("button", "", label, { type: "button" });
  node.onclick = act;
  return node;
}

/**
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<string>} the value of the button that closed it; empty after Escape
 */
export function asked(dialog) {
  dialog.returnValue = "";
  openDialog(dialog);
  return new Promise((resolve) => {
    const closed = () => {
      ignoreRestOfDoubleClick();
      resolve(dialog.returnValue);
    };
    dialog.addEventListener("close", closed, { once: true });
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
