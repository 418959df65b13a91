// Files that the server makes from the record, which must first have what this tab has done.

import { element } from "../dom.js";
import { outbox } from "./outbox.js";
import { asServerError, fetchFile } from "./server.js";

/** @import { Exact, FetchFileRoutes } from "../types.js" */

const UNSAVED = "The file lacks your latest changes, which could not be saved yet.";

/**
 * Saves every waiting action, and then downloads a file. If saving fails, as on a full disk, the
 * file still comes. `problem` says what it lacks, or why it did not come.
 * @template {keyof FetchFileRoutes} Route
 * @template {FetchFileRoutes[Route]["request"]} Fields
 * @param {Route} route
 * @param {Fields & Exact<Fields, FetchFileRoutes[Route]["request"]>} fields
 * @param {string} name
 */
export async function download(route, fields, name) {
  const isSaved = await outbox.flush();
  const file = await fetchFile(route, fields).catch(asServerError);
  if (file instanceof Error) return { hasCome: false, problem: file.message };
  const href = URL.createObjectURL(file.content);
  element("a", "", "", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return { hasCome: true, problem: [file.problem, !isSaved && UNSAVED].filter(Boolean).join(" ") };
}
