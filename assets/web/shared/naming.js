// The dialogs that ask for the reviewer's name, and offer to carry work over to a new one.
import { outbox } from "./outbox.js";
import { asked, button, counted } from "./parts.js";
import { noteWork, reviewer, setReviewer, workedOn } from "./reviewer.js";
import { asServerError, call, page } from "./server.js";

/** @import { Parts } from "./parts.js" */

const NAMES_OFFERED = 12;

/** @param {Parts} $ */
async function offerKnownNames($) {
  $("known-names").hidden = true;
  const names = await call("reviewers", { project: page.project }).catch(asServerError);
  if (names instanceof Error) return;
  const others = names.filter((name) => name !== reviewer()).slice(0, NAMES_OFFERED);
  const choices = others.map((name) =>
    button(name, () => {
      $.input("typed-name").value = name;
      $.input("typed-name").focus();
    }),
  );
  $("known-names").replaceChildren("Already in this project:", ...choices);
  $("known-names").hidden = !others.length;
}

/** @param {Parts} $ */
export async function askForName($) {
  if ($.dialog("naming").open) return;
  const earlier = reviewer();
  const cases = earlier ? workedOn(page.project) : [];
  $.input("typed-name").value = earlier;
  offerKnownNames($);
  const choice = asked($.dialog("naming"));
  $.input("typed-name").select();
  if ((await choice) === "save") setReviewer($.input("typed-name").value);
  outbox.nameWaiting();
  if (reviewer().toLowerCase() === earlier.toLowerCase() || !cases.length) return;
  $("carry-text").textContent =
    `In this tab you worked on ${counted(cases.length, "case")} as “${earlier}”. ` +
    `If that was you, it can be saved under “${reviewer()}” instead. ` +
    "If it was someone else, it stays theirs, and leaves your screen.";
  if ((await asked($.dialog("carrying"))) !== "carry") return;
  const { project } = page;
  const result = await outbox.add({ project, kind: "carry_over", cases, people: [earlier] });
  for (const ref of cases) {
    if (result.done?.includes(ref.number)) noteWork(project, ref);
  }
  const left = Object.entries(result.left ?? {});
  if (left.length) {
    const reasons = left.map(([reason, n]) => `${counted(n, "case")}: ${reason}`);
    outbox.refused.emit(`Not carried over. ${reasons.join(" ")}`);
  }
}
