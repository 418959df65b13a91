// The notice that a project's images are unlike the model's, and the round that adapts it to them.
import { ask, pageWanted } from "./connection.js";
import { setText } from "./parts.js";
import { asServerError, call, page } from "./server.js";

/** @import { ProjectState } from "../types.js" */

const OFFER = "These images are unlike the model's own, so its usual accuracy doesn't apply.";
const DONE =
  "That is enough answers to adapt the model. Save it on the Progress page to use it again.";

/**
 * @param {import("./parts.js").Parts} $
 * @param {ProjectState["adapting"]} notice
 */
export function drawAdapting($, notice) {
  /**
   * @param {"begun" | "over"} stage
   * @param {"label" | "count"} [then] the page to go to
   */
  async function goOn(stage, then) {
    const result = await call("adapting", { project: page.project, stage }).catch(asServerError);
    if (result instanceof Error) return setText($("adapting-text"), result.message);
    await ask();
    if (then) pageWanted.emit(then);
  }

  $("adapting").hidden = !notice;
  if (!notice) return;
  const { stage, answers, wanted } = notice;
  const isDone = stage === "begun" && answers >= wanted;
  const isUnderWay = stage === "begun" && !isDone;
  const progress = `Adapting the model: ${answers} of ${wanted} answers.`;
  const left = wanted - answers;
  const offer = left > 1 ? `Adapt it: ${left} questions` : "Adapt it";
  setText($("adapting-text"), isDone ? DONE : isUnderWay ? progress : OFFER);
  setText($("adapt"), isDone ? "Go to Count" : offer);
  setText($("not-adapting"), isDone ? "Close" : isUnderWay ? "Stop" : "No, thanks");
  $("adapt").hidden = isUnderWay;
  $("adapt").onclick = () => (isDone ? goOn("over", "count") : goOn("begun", "label"));
  $("not-adapting").onclick = () => goOn("over");
}
