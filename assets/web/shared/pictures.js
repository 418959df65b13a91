// Images from the server, decoded before they are shown, so that a case never appears beside
// another case's picture.
import { fetchFile } from "./server.js";

/**
 * Returns a store of the URLs that were last asked for. It revokes older ones.
 * @param {number} size
 * @returns {(key: string, load: () => Promise<string>, atHand?: Promise<string>) => Promise<string>}
 */
export function recentPictures(size) {
  /** @type {Map<string, Promise<string>>} */
  const recent = new Map();
  return (key, load, atHand) => {
    const url = atHand ?? recent.get(key) ?? load();
    recent.delete(key);
    recent.set(key, url);
    url.catch(() => recent.delete(key));
    const [oldest] = recent.keys();
    if (recent.size > size) {
      recent.get(oldest)?.then(URL.revokeObjectURL, () => {});
      recent.delete(oldest);
    }
    return url;
  };
}

const wholeImages = recentPictures(8);

/**
 * @param {Blob} content
 * @returns {Promise<string>} a URL, to be revoked
 */
export async function decoded(content) {
  const image = new Image();
  image.src = URL.createObjectURL(content);
  await image.decode().catch(() => {}); // it can refuse a large image that it will draw all the same
  return image.src;
}

/**
 * @param {number} project
 * @param {string} image
 * @param {string} [mask] for that mask's outline
 * @param {Promise<string>} [atHand] a decoded file that is known to hold the very same picture
 * @returns {Promise<string>} a URL
 */
export function pictureOf(project, image, mask, atHand) {
  const load = async () => decoded((await fetchFile("picture", { project, image, mask })).content);
  return wholeImages(`${project} ${image} ${mask}`, load, atHand);
}
