// Files that a person has chosen or dropped, on their way to the uploader.
import { Signal } from "./signal.js";
import { uploader } from "./uploader.js";

/** @typedef {{ name: string, content: File }} Chosen */

/** The bar answers this by asking for files. */
export const filesWanted = new Signal();

/** The Review page sets this, to open a single image at once. It returns whether it took it. */
export const single = { take: (/** @type {File} */ _file) => false };

/** The Count page sets this, to ask whose images they are. It returns whether it took them. */
export const ofPatient = { take: (/** @type {Chosen[]} */ _chosen) => false };

/** @param {Chosen[]} chosen */
export function take(chosen) {
  if (ofPatient.take(chosen)) return;
  const isOneImage =
    chosen.length === 1 && !/\.(zip|csv|tsv|xlsx?|jsonl?|xml|txt)$/i.test(chosen[0].name);
  if (!(isOneImage && single.take(chosen[0].content))) uploader.addMany(chosen);
}

/** @param {HTMLInputElement} input */
export function takeFrom(input) {
  const files = Array.from(input.files ?? []);
  take(files.map((content) => ({ name: content.webkitRelativePath || content.name, content })));
  input.value = ""; // so that the same file can be chosen again
}

/**
 * @param {FileSystemEntry} entry
 * @returns {Promise<Chosen[]>}
 */
async function filesIn(entry) {
  if (entry.isFile) {
    const file = /** @type {FileSystemFileEntry} */ (entry);
    const content = await new Promise((resolve, reject) => file.file(resolve, reject));
    return [{ name: entry.fullPath.slice(1), content }];
  }
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {Chosen[]} */
  let found = [];
  for (;;) {
    /** @type {FileSystemEntry[]} */
    const some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!some.length) return found;
    found = found.concat(...(await Promise.all(some.map(filesIn))));
  }
}

/** @param {DataTransfer} dropped */
export async function takeDropped(dropped) {
  const entries = Array.from(dropped.items, (item) => item.webkitGetAsEntry());
  const hasFolder = entries.some((entry) => entry?.isDirectory);
  if (hasFolder) {
    const present = entries.filter((entry) => entry !== null);
    take((await Promise.all(present.map(filesIn))).flat());
  } else {
    take(Array.from(dropped.files, (content) => ({ name: content.name, content })));
  }
}
