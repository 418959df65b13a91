// Chosen files, kept in the browser until the server has them. If the browser has no room, they
// are still sent, but a reload loses them.

/**
 * @typedef {object} WaitingFile
 * @property {string} key
 * @property {number} project
 * @property {string} name
 * @property {Blob} content
 * @property {string | null} identity of the login that chose it
 * @property {string} tab
 * @property {boolean} [isFolder] on the server
 * @property {"whole" | "stopped"} [ending] of its addition; it is then no file
 * @property {string} [addition] shared by the files that were chosen at once
 * @property {string} [group] the patient or slide that was named for them
 */

const FILES = "files";
/** @type {Promise<IDBDatabase> | undefined} */
let database;

/**
 * @template T
 * @param {IDBRequest<T>} request
 * @returns {Promise<T>}
 */
function finished(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** @param {IDBTransactionMode} mode */
async function files(mode) {
  if (!database) {
    const opening = indexedDB.open("ecbm", 1);
    opening.onupgradeneeded = () => opening.result.createObjectStore(FILES, { keyPath: "key" });
    database = finished(opening);
  }
  return (await database).transaction(FILES, mode).objectStore(FILES);
}

/**
 * @param {WaitingFile[]} chosen
 * @returns {Promise<boolean>} whether they are safe from a reload
 */
export async function keep(chosen) {
  try {
    const store = await files("readwrite");
    for (const file of chosen) store.put(file);
    return await new Promise((resolve) => {
      store.transaction.oncomplete = () => resolve(true);
      store.transaction.onabort = () => resolve(false);
    });
  } catch {
    return false;
  }
}

/** @param {string[]} keys */
export async function drop(keys) {
  const store = await files("readwrite").catch(() => null);
  for (const key of keys) store?.delete(key);
}

/** @returns {Promise<WaitingFile[]>} in the order in which they were chosen */
export function all() {
  return files("readonly")
    .then((store) => finished(store.getAll()))
    .catch(() => []);
}

/** @param {string} key */
export async function has(key) {
  return (await finished((await files("readonly")).count(key))) > 0;
}
