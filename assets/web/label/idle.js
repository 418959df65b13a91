// What the Label page says when it has nothing to ask, and the way on from there.

import { pageWanted } from "../shared/connection.js";
import { counted } from "../shared/parts.js";
import { nameNeeded } from "../shared/reviewer.js";

/** @import { Labelling } from "./label.js" */
/** @import { IdleKind } from "./types.js" */

/** @typedef {{ title: string, text: string, button?: [string, () => void] }} Notice */

/**
 * @param {Labelling} labelling
 * @param {IdleKind} kind
 * @returns {Notice}
 */
export function noticeFor(labelling, kind) {
  if (kind === "no questions") {
    const text = "Say what you want to know about each image, and the values to choose from.";
    const add = () => pageWanted.emit("questions");
    return { title: "This project has no questions yet", text, button: ["Add questions", add] };
  }
  if (kind === "no images") {
    const text =
      "Press “Add images” above, or drop files, a folder or a ZIP on this page. " +
      "You can start as soon as the first one has arrived.";
    return { title: "This project has no images yet", text };
  }
  if (kind === "no name") {
    const text = "Your answers are saved under your name, and nobody else is asked your questions.";
    return {
      title: "Who is labelling?",
      text,
      button: ["Give your name", () => nameNeeded.emit()],
    };
  }
  return nothingLeft(labelling, kind);
}

/**
 * @param {Labelling} labelling
 * @param {"held" | "done"} kind
 * @returns {Notice}
 */
function nothingLeft(labelling, kind) {
  const { picked, leftOut } = labelling.kept;
  if (leftOut.length) {
    const text = `Nothing else is open for you. You left out ${counted(leftOut.length, "image")}.`;
    const again = () => labelling.bringBackLeftOut();
    return { title: "Only what you left out remains", text, button: ["Ask me those again", again] };
  }
  if (picked !== null) {
    const text = "Each image has an answer to it, or is with someone else just now.";
    const free = () => labelling.pick(null);
    return {
      title: "Nothing is open for this question",
      text,
      button: ["Let the model choose", free],
    };
  }
  if (kind === "held") {
    const text = "If they don't answer within ten minutes, their questions come to you here.";
    return { title: "Everything that is still open is with other people", text };
  }
  const text = "If you add images or questions, labelling goes on here.";
  const see = () => pageWanted.emit("progress");
  return { title: "Every question has been answered", text, button: ["See the result", see] };
}
