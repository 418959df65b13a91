// The slim line that says how far the labels have got. No answer ever waits for it.
import { setText } from "../shared/parts.js";
import { asServerError, call, page } from "../shared/server.js";

/** @import { Parts } from "../shared/parts.js" */
/** @import { Question } from "./types.js" */

const EVERY = 3000; // ms
const REST = 10; // times as long as the server took, where that is longer

/**
 * Keeps the line up to date while it is on the page.
 * @param {Parts} $
 * @param {(questions: Question[]) => void} hearQuestions
 */
export async function followProgress($, hearQuestions) {
  while ($("progress").isConnected) {
    const { project } = page;
    const started = performance.now();
    const progress = document.hidden
      ? null
      : await call("progress", { project }).catch(asServerError);
    if (project !== page.project) continue;
    if (progress && !(progress instanceof Error)) {
      setText($("right"), progress.right);
      $("right").classList.toggle("reached", progress.isReached);
      setText($("learning"), `${progress.sentence} ${progress.advice}`.trim());
      hearQuestions(progress.questions);
    }
    const pause = Math.min(Math.max(EVERY, REST * (performance.now() - started)), REST * EVERY);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
