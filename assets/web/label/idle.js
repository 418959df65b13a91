// What the Label page says when it has nothing to ask, and the way on from there.

import { pageWanted } from "../shared/connection.js";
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
    const text = "Say what you want to know about each image, and the possible answers.";
    const add = () => pageWanted.emit("questions");
    return { title: "This project has no questions yet", text, button: ["Add questions", add] };
  }
  if (kind === "no images") {
    const text = "Add some, or drop files or a folder on this page. They need no labels.";
    const add = () => pageWanted.emit("data");
    return { title: "This project has no images yet", text, button: ["Add images", add] };
  }
  if (kind === "no name") {
    const text = "Your answers are saved under your name.";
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
  if (labelling.kept.picked !== null || labelling.sought) {
    const text = "Each image has an answer to it, or is with someone else just now.";
    const free = () => labelling.pick(null);
    return {
      title: "Nothing is open for this question",
      text,
      button: ["Go on with all questions", free],
    };
  }
  const see = () => pageWanted.emit("progress");
  if (kind === "held") {
    const text = "If they don't answer within ten minutes, their questions come to you here.";
    return {
      title: "Everything that is still open is with other people",
      text,
      button: ["See the progress", see],
    };
  }
  const text =
    "Progress says whether anything else is left. If you add images or questions, labelling goes on here.";
  const next = () => pageWanted.emit("project");
  return { title: "Every question has been answered", text, button: ["See what is next", next] };
}
