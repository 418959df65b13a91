// Opens dialogs so that one that interrupts typing never turns the rest of a sentence into
// shortcuts.
//
// The browser gives the focus back to the field when the dialog closes. Until the person leaves
// that field on purpose, keys that land anywhere else are dropped: the field may be gone by then.
import { element, holding } from "../dom.js";

const TEXT_FIELDS = "textarea, input[type=text], input[type=search], input:not([type])";

/** Whether a dialog took the focus from a text field that the person has not left since. */
let isInterrupted = false;
/** Whether they have moved to one of that dialog's controls, and so know that it is there. */
let hasNoticed = false;

/** @param {HTMLDialogElement} dialog */
export function openDialog(dialog) {
  let focused = document.activeElement;
  while (focused?.shadowRoot?.activeElement) focused = focused.shadowRoot.activeElement;
  if (focused?.matches(TEXT_FIELDS) && !focused.closest("dialog")) isInterrupted = true;
  hasNoticed = false;
  dialog.showModal();
}

/**
 * Opens a dialog with a Close button, which is removed once it is closed.
 * @param {HTMLElement} root of a component; the dialog is built inside it
 * @param {string} label
 * @param {string} className
 * @param {Node[]} content
 * @returns {Promise<void>} settled when it is closed
 */
export function showDialog(root, label, className, ...content) {
  const close = element("button", "", "Close", { autofocus: "" });
  const form = holding(element("form", "", "", { method: "dialog" }), close);
  const dialog = element("dialog", className, "", { "aria-label": label });
  root.append(holding(dialog, ...content, form));
  openDialog(dialog);
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.remove());
  });
}

/** @param {Event} event */
function targetOf(event) {
  return /** @type {Element} */ (event.composedPath()[0]);
}

/** @param {KeyboardEvent} event */
function guardKey(event) {
  if (!isInterrupted || event.ctrlKey || event.metaKey) return;
  const target = targetOf(event);
  if (event.key === "Escape" || event.key === "Tab") return moveOnPurpose(event);
  const isInField = target.matches(TEXT_FIELDS);
  if (target.closest("dialog")) {
    if (isInField || hasNoticed || event.key.startsWith("Arrow")) return;
  } else if (isInField) {
    // Some fields are left by Enter, which shows only once the page has handled it.
    if (event.key === "Enter") setTimeout(() => target.matches(":focus") || moveOn());
    return;
  }
  if (event.key.length === 1 || event.key === "Enter") event.preventDefault();
  event.stopImmediatePropagation();
}

/** @param {Event} event */
function moveOnPurpose(event) {
  if (targetOf(event).closest("dialog")) hasNoticed = true;
  else moveOn();
}

function moveOn() {
  isInterrupted = false;
}

// Every page imports this module before it adds a listener of its own, so these run first.
addEventListener("keydown", guardKey, true);
addEventListener("pointerdown", moveOnPurpose, true);
