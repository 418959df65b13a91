// A question's definition and example pictures, in a dialog over any of our components.
import { element, holding } from "../dom.js";
import { showDialog } from "./dialogs.js";
import { showPicture } from "./pictures.js";
import { asServerError, call } from "./server.js";

/** @import { Guide } from "../types.js" */

/**
 * @param {number} number the example's
 * @param {number} place among those of its value
 * @param {string} value
 */
export function examplePicture(number, place, value) {
  const stage = element("div");
  showPicture(stage, { kind: "example", number }, `Example ${place + 1} of ${value}`);
  return stage;
}

/** @param {Guide["values"][number]} value */
function valueWithPictures({ name, examples }) {
  const pictures = examples.map((number, i) => examplePicture(number, i, name));
  const shown = pictures.length ? pictures : [element("p", "small", "No example")];
  return holding(element("section"), element("h3", "", name), holding(element("div"), ...shown));
}

/** @param {Guide} guide */
function contentOf({ label, definition, kind, unit, values }) {
  const asked = values.filter((value) => !value.retired);
  const names = asked.map((value) => value.name);
  const scale = {
    one: `Values: ${names.join(", ")}`,
    ordered: `In order: ${names.join(" < ")}`,
    several: `Any of: ${names.join(", ")}`,
    number: unit ? `A number in ${unit}` : "A number",
  }[kind];
  const hasPictures = asked.some((value) => value.examples.length);
  const explanation = definition || (hasPictures ? "" : "This question has no definition yet.");
  return [
    element("h2", "", label),
    element("p", "definition", explanation),
    element("p", "small", scale),
    holding(element("div", "examples"), ...(hasPictures ? asked.map(valueWithPictures) : [])),
  ];
}

/**
 * @param {HTMLElement} root of a component; the dialog is built inside it
 * @param {number} project
 * @param {{ name: string, edition: number }} question the class has an empty name
 * @returns {Promise<void>} settled when the dialog is closed
 */
export function showGuide(root, project, { name, edition }) {
  const body = holding(element("div", "", "", { tabindex: 0 }), element("p", "small", "Loading…"));
  call("guide", { project, question: name, edition }).then(
    (guide) => body.replaceChildren(...contentOf(guide)),
    (error) => body.replaceChildren(element("p", "", asServerError(error).message)),
  );
  return showDialog(root, "Definition and examples", "guide", body);
}
