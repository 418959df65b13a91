// Files that the server makes from the record, which must first have what this tab has done.
import { outbox } from "./outbox.js";
import { fetchFile } from "./server.js";

const UNSAVED = "The file lacks your latest changes, which could not be saved yet.";

/**
 * Saves every waiting action, and then fetches a file. If saving fails, as on a full disk, the
 * file is still fetched, and `problem` says what it lacks.
 * @param {string} route
 * @param {object} fields
 */
export async function fetchAfterSaving(route, fields) {
  const isSaved = await outbox.flush();
  const { content, problem } = await fetchFile(route, fields);
  return { content, problem: [problem, !isSaved && UNSAVED].filter(Boolean).join(" ") };
}
