// The keyboard. One table both runs the keys and lists them. Streamlit keeps c and r for itself.

import { element } from "./dom.js";

const click = (id) => (panel) => panel.$(id).hidden || panel.$(id).click();
const focus = (id) => (panel) => panel.$(id).focus();
const open = (id) => (panel) => {
  panel.$(id).focus();
  panel.$(id).showPicker?.();
};

const KEYS = [
  ["↓ or j", "Next concept", ["ArrowDown", "j"], ({ list }) => list.move(1)],
  ["↑ or k", "Previous concept", ["ArrowUp", "k"], ({ list }) => list.move(-1)],
  ["q", "Go to the suggested question", ["q"], click("question")],
  ["1 to 9", "Choose that value; again to give it back", [..."123456789"], ({ list, classCard }, key) => (list.active ? list.chooseByDigit(key) : classCard.chooseByDigit(key))],
  ["y", "Confirm the value shown", ["y"], ({ list }) => list.confirm(list.active)],
  ["i", "The value just ticked, instead of the model's on that line", ["i"], click("instead")],
  ["0", "Can't tell", ["0"], ({ list }) => list.active && list.chooseByDigit("0")],
  ["d", "Nothing to describe here", ["d"], click("nothing")],
  ["g", "The question's definition and examples", ["g"], (panel) => panel.explain()],
  ["u", "Undo", ["u"], click("undo")],
  ["U", "Redo", ["U"], click("redo")],
  ["a", "Accept and go on; in a study, finish the case", ["a"], click("accept")],
  ["s", "Skip", ["s"], click("skip")],
  ["f", "Flag, or lower your flag", ["f"], click("flag")],
  ["n", "Next image, deciding nothing", ["n"], click("next")],
  ["b", "Back to the previous image", ["b"], click("back")],
  ["l", "Set the class yourself", ["l"], open("own-class")],
  ["m", "Write a note", ["m"], focus("note")],
  ["w", "Where the model looked", ["w"], click("look")],
  ["e", "Why this class", ["e"], click("why-toggle")],
  ["PgDn, PgUp or . ,", "The next or the previous view of the case", [], null],
  ["x", "Full screen", ["x"], click("full-screen")],
  ["/", "Search", ["/"], focus("search")],
  ["Esc", "Leave a field", [], null],
  ["?", "Show these keys", ["?"], click("help")],
];

export function listenForKeys(panel) {
  panel.$("key-list").replaceChildren(...KEYS.flatMap(([keys, meaning]) => [element("dt", "", keys), element("dd", "", meaning)]));
  const listener = (event) => {
    if (!panel.root.isConnected) return document.removeEventListener("keydown", listener);
    const target = event.composedPath()[0];
    if (!panel.live || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
    if (target.closest?.("dialog, [role=dialog], [role=menu], [role=listbox], [role=slider]")) return;
    if (target.matches?.("input, textarea, select")) {
      const leaves = event.key === "Escape" || (event.key === "Enter" && target.matches("#search"));
      if (leaves && panel.root.contains(target)) {
        event.preventDefault();
        target.blur();
        panel.list.goTo(panel.list.active);
      }
      return;
    }
    const run = KEYS.find(([, , keys]) => keys.includes(event.key))?.[3];
    const isMove = ["ArrowDown", "ArrowUp", "j", "k"].includes(event.key);
    if (!run || (event.repeat && !isMove)) return; // a held key must not accept images unseen
    event.preventDefault();
    run(panel, event.key);
  };
  document.addEventListener("keydown", listener);
}
