// One case in the Queue's grid.
import { element, holding, percent } from "../dom.js";
import { ofCase, showPicture } from "../shared/pictures.js";

/** @import { Card } from "../types.js" */

/** @param {Card} card */
function verdict({ shownClass, uncertain, waiting, warnings }) {
  const { value, source, probability } = shownClass;
  let name = value ?? "No class";
  let origin = source === "none" ? "" : source;
  if (source === "disputed") [name, origin] = ["Disputed", ""];
  if (source === "model") origin = percent(probability ?? 0);
  const isGuess = warnings.includes("unfamiliar image") || warnings.includes("no region marked");
  if (source === "model" && (uncertain || isGuess)) name = `${value}?`;
  if (source === "model" && isGuess) origin = "";
  if (waiting && ["model", "none"].includes(source)) [name, origin] = ["Not predicted yet", ""];
  const isDoubtful = name !== value;
  const line = element("div", isDoubtful ? "verdict uncertain" : "verdict", "", { title: name });
  return holding(line, element("span", "clip", name), element("span", "small", origin));
}

/** @param {Card} card */
function status({ statuses, warnings, heldOut }) {
  const said = [...statuses, ...warnings.map((warning) => `⚠ ${warning}`)];
  if (heldOut) said.push("held out");
  const node = element("div", "small status", said.join(" · "));
  node.classList.toggle(
    "done",
    statuses.some((name) => /accepted|answered|finished/.test(name)),
  );
  node.classList.toggle("flagged", statuses.includes("flagged"));
  return node;
}

/**
 * @param {Card} card
 * @param {{ hasClasses: boolean, open(): void, select(isSelected: boolean): void }} options
 */
export function drawCard(card, { hasClasses, open, select }) {
  const name = card.isRegion ? `${card.name} (region)` : card.name;
  const box = element("input", "", "", { type: "checkbox", "aria-label": `Select ${name}` });
  box.value = String(card.ref.number);
  box.onchange = () => select(box.checked);
  const picture = element("div", "picture");
  showPicture(picture, ofCase("card", { ...card.ref, box: card.crop ?? card.ref.box }));
  const face = holding(element("button", "open", "", { title: `Review ${name}` }), picture);
  if (hasClasses) face.append(verdict(card));
  face.append(element("div", "small clip name", name));
  if (card.group) face.append(element("div", "small clip", card.group));
  face.append(status(card));
  face.onclick = open;
  return holding(element("div", "card"), face, box);
}
