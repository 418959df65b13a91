// For an owner: what each person said about the open case.
import { answerRow } from "../adjudicate/table.js";
import { element, holding } from "../dom.js";
import { showDialog } from "../shared/dialogs.js";
import { asServerError, call } from "../shared/server.js";

/** @param {import("./review-panel.js").Panel} panel */
export async function showEverybody({ alerts, live, root }) {
  if (!live) return;
  const way = /** @type {const} */ ("case");
  const found = await call("dispute", { project: live.project, case: live.case.number, way }).catch(
    asServerError,
  );
  if (found instanceof Error) return alerts.tell({ kind: "error", text: found.message });
  const { readers = [], questions = [] } = found.dispute ?? {};
  const names = readers.map(({ name }) => element("th", "", name, { scope: "col" }));
  const rows = [holding(element("tr"), element("td"), ...names), ...questions.map(answerRow)];
  const content = questions.length
    ? holding(element("table"), ...rows)
    : element("p", "", "Nobody has answered this case yet.");
  showDialog(root, "Everybody's answers", "everybody", element("h2", "", live.case.name), content);
}
