// Every page's pictures: one loader and one cache. A large one is decoded before it is shown, so that
// a case never appears beside another case's picture.
import { element } from "../dom.js";
import { asServerError, fetchParts, page, ServerError } from "./server.js";
import { Signal } from "./signal.js";

/** @import { CaseRef, DisplayScale, PicturesRequest, ScalesView } from "../types.js" */
/**
 * `box` and `views` are not sent; when they change, the picture is fetched again. Nor is `pixels`,
 * by which a loop's small frames take less of the cache than other images.
 * @typedef {PicturesRequest["wanted"][number] & { box?: unknown, views?: number, pixels?: number }} Wanted
 */

const CACHE_SIZE = 1500;
/** How much of the cache a picture of each kind takes. Those that take 1 share requests. */
const WEIGHT = { image: 150, region: 25, example: 1, card: 1, tile: 1 };
const PIXELS_PER_WEIGHT = 100_000;
const PER_REQUEST = 24;
const RETRY = 1500; // ms

/** @type {Map<string, { url: Promise<string>, weight: number }>} the last used comes last */
const cache = new Map();
/** @type {{ project: number, wanted: Wanted[], parts: ReturnType<typeof request> } | undefined} */
let batch;
/** @type {Promise<unknown>} */
let lastBatch = Promise.resolve();

/** @type {Map<number, ScalesView>} by project: how it shows deep images */
export const projectScales = new Map();
/** @type {Map<string, DisplayScale>} by project and kind: how the viewer shows them in this tab */
export const looks = new Map();
/** One of those two has changed. */
export const rescaled = new Signal();

/**
 * @param {number} project
 * @param {ScalesView} heard
 */
export function noteScales(project, heard) {
  if (JSON.stringify(heard) === JSON.stringify(projectScales.get(project))) return;
  projectScales.set(project, heard);
  rescaled.emit();
}

/**
 * @param {number} project
 * @param {Wanted[]} all
 */
function request(project, all) {
  return fetchParts("pictures", {
    project,
    wanted: all.map(({ box, views, pixels, ...sent }) => sent),
  });
}

/**
 * Adds a small picture to the next request. These go one at a time, to leave room for clicks.
 * @param {number} project
 * @param {Wanted} picture
 */
async function inBatch(project, picture) {
  if (batch?.project !== project || batch.wanted.length === PER_REQUEST) {
    /** @type {Wanted[]} */
    const wanted = [];
    const parts = lastBatch.then(() => {
      if (batch?.wanted === wanted) batch = undefined;
      return request(project, wanted);
    });
    batch = { project, wanted, parts };
    lastBatch = parts.catch(() => {});
  }
  const place = batch.wanted.push(picture) - 1;
  return (await batch.parts)[place];
}

/**
 * @param {number} project
 * @param {Wanted} wanted
 */
async function fetchPicture(project, wanted) {
  const [status, content] =
    WEIGHT[wanted.kind] > 1
      ? (await request(project, [wanted]))[0]
      : await inBatch(project, wanted);
  if (status !== "200") throw new ServerError(String(content), Number(status));
  const url = typeof content === "string" ? content : await decoded(content);
  if (!url) throw new ServerError("This image can't be shown.", 422);
  return url;
}

/**
 * @param {Blob} content
 * @returns {Promise<string>} a URL, to be revoked; empty if the browser can't read the file
 */
export async function decoded(content) {
  const image = new Image();
  image.src = URL.createObjectURL(content);
  await image.decode().catch(() => {}); // it can refuse a large image that it will draw all the same
  if (!image.naturalWidth) URL.revokeObjectURL(image.src);
  return image.naturalWidth ? image.src : "";
}

/**
 * Returns a picture's URL, which lasts until many others have been asked for.
 * @param {Wanted} wanted
 * @param {number} [project]
 * @param {Promise<string>} [atHand] a decoded file that is known to hold the very same picture
 */
export function loadPicture(wanted, project = page.project, atHand = undefined) {
  if (wanted.kind === "image" && !wanted.mask) {
    const own = [...looks].filter(([key]) => key.startsWith(`${project} `));
    if (own.length) wanted = { ...wanted, scales: own.map(([, scale]) => scale) };
  }
  const key = JSON.stringify([project, wanted, projectScales.get(project)?.scales ?? []]);
  const url = atHand ?? cache.get(key)?.url ?? fetchPicture(project, wanted);
  cache.delete(key);
  const weight = Math.min(WEIGHT[wanted.kind], (wanted.pixels ?? Infinity) / PIXELS_PER_WEIGHT);
  cache.set(key, { url, weight });
  url.catch(() => cache.delete(key));
  let size = 0;
  for (const entry of cache.values()) size += entry.weight;
  for (const [oldest, entry] of cache) {
    if (size <= CACHE_SIZE) break;
    size -= entry.weight;
    cache.delete(oldest);
    entry.url.then(URL.revokeObjectURL, () => {});
  }
  return url;
}

/**
 * Returns the URL of a whole image.
 * @param {number} project
 * @param {string} image
 * @param {string} [mask] for that mask's outline
 * @param {Promise<string>} [atHand] as for `loadPicture`
 */
export function pictureOf(project, image, mask, atHand) {
  return loadPicture({ kind: "image", image, mask }, project, atHand);
}

/**
 * @param {"card" | "tile" | "region"} kind
 * @param {CaseRef} ref
 * @param {number} [side] the longest that a region may have, in pixels
 * @returns {Wanted}
 */
export function ofCase(kind, { number, image, box, views }, side) {
  return { kind, case: number, image, box, views, side };
}

/**
 * Puts a picture in `stage`, and keeps trying while the server is away. It gives up when something
 * else is put there, or the stage has left the page.
 * @param {HTMLElement} stage
 * @param {Wanted} wanted
 * @param {string} [alt]
 * @returns {Promise<"shown" | "replaced" | "deleted" | "damaged">}
 */
export async function showPicture(stage, wanted, alt = "") {
  const { project } = page;
  const status = element("span", "small", "Loading…");
  stage.replaceChildren(status);
  if ((wanted.views ?? 1) > 1) stage.dataset.views = String(wanted.views);
  else delete stage.dataset.views;
  while (true) {
    const url = await loadPicture(wanted, project).catch(asServerError);
    if (status.parentNode !== stage) return "replaced";
    if (typeof url === "string") {
      stage.replaceChildren(element("img", "", "", { src: url, alt, decoding: "sync" }));
      return "shown";
    }
    status.title = url.message;
    status.textContent = url.isFinal && wanted.kind !== "region" ? "Image missing" : url.message;
    if (url.isFinal) return url.isGone ? "deleted" : "damaged";
    await new Promise((resolve) => setTimeout(resolve, RETRY));
    if (!status.isConnected) return "replaced";
  }
}
