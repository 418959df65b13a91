// One case in the grid of the Cases page.
import { element, holding, percent } from "../dom.js";
import { openInReview } from "../shared/address.js";
import { ofCase } from "../shared/pictures.js";

/** @import { Card } from "../types.js" */

/** @param {Card} card */
function verdict({ shownClass, uncertain, waiting, warnings, statuses }) {
  const { value, source, probability } = shownClass;
  let name = value ?? "No class";
  let origin = source === "none" || statuses.includes(source) ? "" : source;
  if (source === "disputed") [name, origin] = ["Disputed", ""];
  if (source === "cant_tell") [name, origin] = ["Can't tell", ""];
  if (source === "not applicable") [name, origin] = ["Nothing to describe", ""];
  if (source === "reference") origin = "from the table";
  if (source === "model") origin = percent(probability ?? 0);
  const isGuess = warnings.includes("unfamiliar image") || warnings.includes("no region marked");
  if (source === "model" && (uncertain || isGuess)) name = `${value}?`;
  if (source === "model" && isGuess) origin = "";
  if (waiting && ["model", "none"].includes(source)) [name, origin] = ["Not predicted yet", ""];
  const isDoubtful = name !== value;
  const line = element("div", isDoubtful ? "verdict uncertain" : "verdict");
  return holding(line, element("span", "", name), element("span", "small", origin));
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
 * @param {import("../shared/tiles.js").Tiles} tiles
 * @param {boolean} hasClasses
 */
export function drawCard(card, tiles, hasClasses) {
  const { ref } = card;
  const name = card.isRegion ? `${card.name} (region)` : card.name;
  const box = element("input", "", "", { type: "checkbox", "aria-label": `Select ${name}` });
  box.value = String(ref.number);
  box.onchange = () => tiles.select([ref], box.checked);
  const picture = ofCase("card", { ...ref, box: card.crop ?? ref.box });
  const { node } = tiles.make(ref, picture, () => openInReview(ref.number));
  node.classList.add("open");
  node.title = `Review ${name}`;
  if (hasClasses) node.append(verdict(card));
  node.append(element("div", "small name", name));
  if (card.group) node.append(element("div", "small", card.group));
  return holding(element("div", "card"), holding(node, status(card)), box);
}
