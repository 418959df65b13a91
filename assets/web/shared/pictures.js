// Every page's pictures: one loader and one cache. A large one is decoded before it is shown, so that
// a case never appears beside another case's picture.
import { element } from "../dom.js";
import { asServerError, fetchParts, page, ServerError } from "./server.js";

/** @import { CaseRef, PicturesRequest } from "../types.js" */
/**
 * `box` is not sent; when it changes, the picture is fetched again.
 * @typedef {PicturesRequest["wanted"][number] & { box?: unknown }} Wanted
 */
/** @typedef {{ project: number, wanted: Wanted, settle(file: Promise<Blob | string>): void }} Asked */

const CACHE_BYTES = 48_000_000;
const SMALLEST = 20_000; // bytes that a picture counts for, which limits their number
const PER_REQUEST = 24;
const RETRY = 1500; // ms

/** @type {Map<string, { url: Promise<string>, bytes: number }>} the last used comes last */
const cache = new Map();
let cachedBytes = 0;
/** @type {Asked[]} small pictures that wait for a request to share */
let waiting = [];
let isFetching = false;

/**
 * @param {number} project
 * @param {Wanted[]} all
 */
function request(project, all) {
  const parts = fetchParts("pictures", { project, wanted: all.map(({ box, ...sent }) => sent) });
  return all.map(async (_, i) => {
    const [status, content] = (await parts)[i];
    if (status !== "200") throw new ServerError(String(content), Number(status));
    return content;
  });
}

async function fetchWaiting() {
  isFetching = true;
  await null; // so that all the pictures of one drawing share a request
  while (waiting.length) {
    const { project } = waiting[0];
    const some = waiting.filter((each) => each.project === project).slice(0, PER_REQUEST);
    waiting = waiting.filter((each) => !some.includes(each));
    const wanted = some.map((each) => each.wanted);
    const files = request(project, wanted);
    for (const [i, { settle }] of some.entries()) settle(files[i]);
    await Promise.allSettled(files);
  }
  isFetching = false;
}

/**
 * Small pictures share requests. A large one has its own, so that it waits for no other.
 * @param {number} project
 * @param {Wanted} wanted
 * @returns {Promise<Blob | string>}
 */
function fetchPicture(project, wanted) {
  if (wanted.kind === "image" || wanted.kind === "region") return request(project, [wanted])[0];
  return new Promise((settle) => {
    waiting.push({ project, wanted, settle });
    if (!isFetching) fetchWaiting();
  });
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
  const key = JSON.stringify([project, wanted]);
  const known = cache.get(key);
  cache.delete(key);
  if (known) {
    cache.set(key, known);
    atHand?.then(URL.revokeObjectURL);
    return known.url;
  }
  /** @param {number} bytes */
  const count = (bytes) => {
    entry.bytes = Math.max(bytes, SMALLEST);
    cachedBytes += entry.bytes;
    for (const [oldest, { url, bytes }] of cache) {
      if (cachedBytes <= CACHE_BYTES || oldest === key) break;
      if (!bytes) continue; // it is still on its way
      cache.delete(oldest);
      cachedBytes -= bytes;
      url.then(URL.revokeObjectURL, () => {});
    }
  };
  const load = async () => {
    const file = await fetchPicture(project, wanted);
    count(typeof file === "string" ? file.length : file.size);
    const url = typeof file === "string" ? file : await decoded(file);
    if (!url) throw new ServerError("This image can't be shown.", 422);
    return url;
  };
  /** @type {{ url: Promise<string>, bytes: number }} */
  const entry = { url: atHand ?? load(), bytes: 0 };
  cache.set(key, entry);
  if (atHand) count(CACHE_BYTES / 12); // the most that the server sends as it is stored
  entry.url.catch(() => {
    cache.delete(key);
    cachedBytes -= entry.bytes;
  });
  return entry.url;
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
export function ofCase(kind, { number, image, box }, side) {
  return { kind, case: number, image, box, side };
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
