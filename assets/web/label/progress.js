// The slim line that says how far the labels have got. No answer ever waits for it.
import { counted, setText } from "../shared/parts.js";
import { asServerError, call, page } from "../shared/server.js";

/** @import { Parts } from "../shared/parts.js" */
/** @import { Question, Progress } from "./types.js" */

const EVERY = 3000; // ms
const REST = 10; // times as long as the server took, where that is longer

/**
 * Rounded down, so that it never shows a target which has not been reached.
 * @param {number} share
 */
function percent(share) {
  return `${(Math.floor(share * 1000 + 1e-9) / 10).toFixed(1)}%`;
}

/** @param {Progress} progress */
function describe({ answers, right, target, reached, moreAnswers, isWaiting }) {
  const effort = counted(answers, "answer");
  if (isWaiting) return `${effort} · The figure follows once the model has seen the images.`;
  if (!right) return `${effort} · Too few random checks yet to say how many labels are right.`;
  const share = `${percent(right.estimate)} of labels right (${percent(right.low)} to ${percent(right.high)})`;
  const aim = `${Number((target * 100).toFixed(1))}%`;
  let outlook = moreAnswers ? ` · about ${moreAnswers.toLocaleString("en")} more for ${aim}` : "";
  if (reached === "surely") outlook = ` · Your target of ${aim} is reached. You can stop.`;
  if (reached === "probably") outlook = ` · Probably at your target of ${aim}; not certain yet.`;
  return `${effort} · ${share}${outlook}`;
}

/**
 * Keeps the line up to date while it is on the page.
 * @param {Parts} $
 * @param {(questions: Question[]) => void} hearQuestions
 */
export async function followProgress($, hearQuestions) {
  while ($("progress").isConnected) {
    const { project } = page;
    const started = performance.now();
    /** @type {Progress | Error | null} */
    const progress = document.hidden
      ? null
      : await call("progress", { project }).catch(asServerError);
    if (project !== page.project) continue;
    if (progress && !(progress instanceof Error)) {
      setText($("right"), progress.labels ? describe(progress) : "");
      $("right").classList.toggle("reached", progress.reached === "surely");
      setText($("learning"), `${progress.sentence} ${progress.advice}`.trim());
      $("learning").title = $("learning").textContent ?? "";
      hearQuestions(progress.questions);
    }
    const pause = Math.min(Math.max(EVERY, REST * (performance.now() - started)), REST * EVERY);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
