// What a tab remembers through reloads and changes of page.

export function randomText() {
  return Array.from(crypto.getRandomValues(new Uint32Array(2)), (n) => n.toString(36)).join("");
}

let keysMade = 0;

/** For an action or an upload. Keys sort in the order they were made, and end with their tab. */
export function newKey() {
  const count = (keysMade++).toString(36).padStart(5, "0");
  return `${Date.now().toString(36)}-${count}-${randomText()}@${TAB}`;
}

/**
 * @template T
 * @param {string} name
 * @param {T} otherwise
 * @returns {T}
 */
export function recall(name, otherwise) {
  return JSON.parse(sessionStorage.getItem(`ecbm.${name}`) ?? "null") ?? otherwise;
}

/**
 * @param {string} name
 * @param {unknown} value
 */
export function remember(name, value) {
  sessionStorage.setItem(`ecbm.${name}`, JSON.stringify(value));
}

export const TAB = recall("tab", randomText());
remember("tab", TAB);

/**
 * The Cases page's filter, which "next" follows too.
 * @param {number} project
 * @returns {import("../types.js").Filter}
 */
export function filterOf(project) {
  return recall(`filter.${project}`, {});
}

/** @param {string} name */
export function cookie(name) {
  const found = document.cookie.split("; ").find((pair) => pair.startsWith(`${name}=`));
  return decodeURIComponent(found?.slice(name.length + 1) ?? "");
}

/**
 * @param {string} name
 * @param {string} value
 */
export function setCookie(name, value) {
  // biome-ignore lint/suspicious/noDocumentCookie: the cookie store needs HTTPS
  document.cookie = `${name}=${encodeURIComponent(value)}; path=/; max-age=31536000; samesite=lax`;
}
