// The keyboard of Label, Count and Cases. A page says which commands it has, and the keys are fixed
// here, so that a key does the same on each. The same table fills the Keys dialog.
import { element, holding } from "../dom.js";
import { showDialog } from "./dialogs.js";

const DOUBLED = 350; // ms within which a second Enter is the same press
const BUSY = "dialog, [role=dialog], [role=menu], input:not([type=checkbox]), textarea, select";
/** By command: its keys as the dialog names them, and as events do. */
const KEYS = {
  value: ["1 to 9", ..."123456789"],
  cantTell: ["0"], // the Label page takes it first, with the other values
  measure: ["r, m"], // the Label page takes these first too
  nothing: ["d", "d"],
  move: ["Arrow keys", "ArrowLeft", "ArrowRight", "ArrowUp", "ArrowDown"],
  enlarge: ["Space", " "],
  confirm: ["Enter", "Enter"],
  confirmSelected: ["y", "y"],
  leaveOut: ["x or Delete", "x", "Delete"],
  undo: ["u or Backspace", "u", "Backspace"],
  open: ["o", "o"],
  deselect: ["Esc", "Escape"],
  magnify: ["+", "+", "="],
  guide: ["g", "g"],
  question: ["q", "q"],
  progress: ["p", "p"],
  help: ["?", "?"],
};

/** @typedef {[meaning: string, run?: (event: KeyboardEvent) => unknown]} Command */
/** @typedef {Partial<Record<keyof typeof KEYS, Command>>} Commands */

function focused() {
  let node = document.activeElement;
  while (node?.shadowRoot?.activeElement) node = node.shadowRoot.activeElement;
  return /** @type {HTMLElement | null} */ (node);
}

/**
 * Gives a node the focus, unless the person is in a field or a dialog.
 * @param {HTMLElement} node
 */
export function takeFocus(node) {
  if (!focused()?.closest(BUSY)) node.focus({ preventScroll: true });
}

/**
 * Whether the key belongs to the browser, or to the field, dialog or button that has the focus.
 * @param {KeyboardEvent} event
 */
function isTaken({ key, repeat, defaultPrevented, ctrlKey, metaKey, altKey }) {
  const target = focused();
  if (defaultPrevented || ctrlKey || metaKey || altKey || target?.closest(BUSY)) return true;
  if (key === " ") return !repeat && target?.matches("button:not(.tile), a, input");
  return key === "Enter" && !repeat && target?.matches("button, a");
}

/**
 * Runs the commands while `root` is on the page. Its button `#help` lists them.
 * @param {HTMLElement} root
 * @param {Commands} commands
 * @param {(event: KeyboardEvent) => boolean | undefined} [first] returns whether it took the key
 */
export function listenForKeys(root, commands, first) {
  const help = () => {
    const rows = table.flatMap(({ name, meaning }) => [
      element("dt", "", name),
      element("dd", "", meaning),
    ]);
    showDialog(root, "Keys", "keys", element("h2", "", "Keys"), holding(element("dl"), ...rows));
  };
  /** @type {Commands} */
  const all = { ...commands, help: ["Show these keys", help] };
  const table = Object.entries(KEYS).flatMap(([command, [name, ...keys]]) => {
    const [meaning, run] = all[/** @type {keyof typeof KEYS} */ (command)] ?? [];
    return meaning ? { name, keys, meaning, run } : [];
  });
  root.querySelector("#help")?.addEventListener("click", help);

  let lastEnter = -Infinity;
  /** @param {KeyboardEvent} event */
  const listener = (event) => {
    if (!root.isConnected) return removeEventListener("keydown", listener, true);
    const { key, repeat, timeStamp } = event;
    const isDoubled = key === "Enter" && timeStamp - lastEnter < DOUBLED;
    if (key === "Enter") lastEnter = timeStamp;
    if (isTaken(event)) return;
    // A held or doubled key must not answer for images that have not been seen.
    const isIgnored = isDoubled || (repeat && !/^(Tab|Arrow|Page)/.test(key));
    if (!isIgnored && !first?.(event)) {
      const run = table.find(({ keys }) => keys.includes(key))?.run;
      if (!run) return;
      run(event);
    }
    event.preventDefault();
    event.stopPropagation(); // Streamlit has uses of its own for c and r
  };
  addEventListener("keydown", listener, true);

  // A clicked button does not keep the focus, or Enter and Space would press it again.
  root.addEventListener("mousedown", (event) => {
    const target = /** @type {Element} */ (event.target);
    if (!target.closest("button:not(.tile)") || target.closest("dialog")) return;
    event.preventDefault();
    if (!focused()?.matches(".tile")) focused()?.blur();
  });
}
