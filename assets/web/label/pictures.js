// Cases' pictures, decoded before they are shown, so that a question never stands beside another
// case's picture.
import { element } from "../dom.js";
import { recentPictures } from "../shared/pictures.js";
import { asServerError, fetchFile, page, ServerError } from "../shared/server.js";

/** @import { CaseRef } from "../types.js" */

/** The longest side in pixels, for each use. */
export const SIDE = { grid: 640, single: 1600, enlarged: 4096 };
const RETRY = 1500; // ms

const recent = recentPictures(60);

/** @param {object} which */
async function load(which) {
  const { content } = await fetchFile("case-picture", which);
  const image = new Image();
  image.src = URL.createObjectURL(content);
  await image.decode().catch(() => {}); // it can refuse a large image that it will draw all the same
  if (!image.naturalWidth) throw new ServerError("This image can't be shown.", 422);
  return image.src;
}

/**
 * @param {CaseRef} ref
 * @param {number} side
 * @returns {Promise<string | ServerError>} a URL
 */
export function pictureOf({ number, image }, side) {
  const which = { project: page.project, case: number, image, side };
  return recent(JSON.stringify(which), () => load(which)).catch(asServerError);
}

/**
 * Puts a case's picture in `stage`, and keeps trying while the server is away. It gives up when
 * something else is put there.
 * @param {HTMLElement} stage
 * @param {CaseRef} ref
 * @param {number} side
 * @returns {Promise<"shown" | "replaced" | "deleted" | "damaged">}
 */
export async function showPicture(stage, ref, side) {
  const waiting = element("span", "", "Loading…");
  stage.replaceChildren(waiting);
  while (true) {
    const url = await pictureOf(ref, side);
    if (!waiting.isConnected) return "replaced";
    if (typeof url === "string") {
      const attributes = { src: url, alt: `Case ${ref.number}`, decoding: "sync" };
      stage.replaceChildren(element("img", "", "", attributes));
      return "shown";
    }
    waiting.textContent = url.message;
    if (url.isFinal) return url.isGone ? "deleted" : "damaged";
    await new Promise((resolve) => setTimeout(resolve, RETRY));
  }
}
