// The question after an upload: are a file's frames, or a DICOM series' files, one case or several?
// Until it is answered, each file is one case with all of its frames.
import { ask } from "./connection.js";
import { button, counted } from "./parts.js";
import { asServerError, call, page } from "./server.js";
import { uploader } from "./uploader.js";

/** @import { ArrangeRequest } from "../types.js" */
/** @typedef {(kind: "success" | "warning" | "error", lines: string[], ...buttons: HTMLElement[]) => void} Tell */

/**
 * @param {import("./uploader.js").Undecided} undecided
 * @param {Tell} tell
 */
export function askAboutViews({ withFrames, inSeries }, tell) {
  if (withFrames.length) {
    const files =
      withFrames.length > 1 ? `${counted(withFrames.length, "file")} have` : "A file has";
    const question = `${files} several frames. For now, they are the views of one case.`;
    const answers = { one: "One case for each file", each: "A case for each frame" };
    offer(question, answers, { with_frames: withFrames }, tell);
  }
  /** @type {Map<string, Set<string>>} */
  const images = new Map();
  for (const [series, , , image] of inSeries) {
    images.set(series, (images.get(series) ?? new Set()).add(image));
  }
  const sizes = [...images.values()].map(({ size }) => size).filter((size) => size > 1);
  if (sizes.length) {
    const files = counted(
      sizes.reduce((a, b) => a + b),
      "DICOM file",
    );
    const question = `${files} make up ${sizes.length} series. Does a series show one lesion?`;
    const answers = { one: "One case for each series", each: "A case for each file" };
    offer(question, answers, { in_series: inSeries }, tell);
  }
}

/**
 * @param {string} question
 * @param {Record<ArrangeRequest["how"], string>} answers
 * @param {Pick<ArrangeRequest, "with_frames" | "in_series">} files
 * @param {Tell} tell
 */
function offer(question, answers, files, tell) {
  const { project } = page;
  const buttons = /** @type {const} */ (["one", "each"]).map((how) =>
    button(answers[how], async () => {
      for (const each of buttons) each.toggleAttribute("disabled", true);
      const notes = await call("arrange", { project, how, ...files }).catch(asServerError);
      for (const each of buttons) each.toggleAttribute("disabled", false);
      if (notes instanceof Error) return tell("error", [notes.message]);
      buttons[0].closest(".message")?.remove();
      tell(notes.length ? "warning" : "success", notes.length ? notes : [`${answers[how]}: done.`]);
      uploader.arranged.emit();
      ask();
    }),
  );
  tell("warning", [question], ...buttons);
}
