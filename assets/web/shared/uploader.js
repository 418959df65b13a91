// Sends chosen files one by one, whichever page is open, and goes on after a reload.
import { asServerError, page, ServerError, sendFile } from "./server.js";
import { Signal } from "./signal.js";
import { newKey, recall, remember, TAB } from "./tab.js";
import * as waitingFiles from "./waiting-files.js";

/** @import { Uploaded, Viewer } from "../types.js" */
/** @import { WaitingFile } from "./waiting-files.js" */

/**
 * @typedef {object} Item
 * @property {WaitingFile} file
 * @property {boolean} [isAdopted]
 * @property {boolean} [isOnlyInMemory] nothing has asked the browser to keep it
 * @property {Viewer} [viewer] for a file that is to be opened at once
 * @property {(result: Uploaded) => void} [settle]
 */

/** @typedef {Required<Pick<Uploaded, "withFrames" | "inSeries">>} Undecided one case, or several */

const RETRY = 1000; // ms
const BEFORE_KEEPING = 400; // ms
const MEGABYTE = 2 ** 20;
const COUNTS = /** @type {const} */ ([
  "added",
  "known",
  "restored",
  "masks",
  "found",
  "tables",
  "waiting",
]);
const TABLE = /\.(csv|tsv|xlsx)$/i;
const CLUTTER = /(^|\/)(\.|(__MACOSX|[@#$]\p{L}{3}[^\d/]*)\/|~\$|thumbs\.db$|desktop\.ini$)/iu;

/**
 * A folder that was chosen by itself is meant, whatever its name.
 * @template {{ name: string }} Named
 * @param {Named[]} chosen
 */
export function withoutClutter(chosen) {
  const top = chosen[0]?.name.match(/^[^/]*\//)?.[0] ?? "";
  const start = chosen.every(({ name }) => name.startsWith(top)) ? top.length : 0;
  return chosen.filter(({ name }) => !CLUTTER.test(name.slice(start)));
}

function emptyTally() {
  /** @type {{ skipped: string[], notes: string[] }} */
  const messages = { skipped: [], notes: [] };
  const counts = { added: 0, known: 0, restored: 0, masks: 0, found: 0, tables: 0, waiting: 0 };
  /** @type {Undecided} */
  const undecided = { withFrames: [], inSeries: [] };
  return { done: 0, ...counts, lastKey: "", ...messages, ...undecided };
}

/** @typedef {ReturnType<typeof emptyTally>} Tally */

class Uploader {
  /** @type {Item[]} */
  items = [];
  tally = emptyTally();
  problem = "";
  changed = new Signal();
  /** @type {Signal<Tally>} */
  finished = new Signal();
  /** @type {Signal<Undecided>} */
  undecided = new Signal();
  /** When the person has said which it is. */
  arranged = new Signal();
  #isRunning = false;
  /** @type {WeakSet<WaitingFile>} those that are in the browser's storage */
  #kept = new WeakSet();

  /** How many files are still to be sent. */
  get left() {
    return this.items.filter(({ file }) => !file.ending).length;
  }

  /** Whether a reload would lose a file. */
  get hasUnkept() {
    return this.items.some((item) => !item.isAdopted && !this.#kept.has(item.file));
  }

  /**
   * @param {string} name
   * @param {Blob} content
   * @param {Partial<WaitingFile>} [more]
   * @returns {WaitingFile}
   */
  #file(name, content, more) {
    const { project, identity } = page;
    return { key: newKey(), project, name, content, identity, tab: TAB, ...more };
  }

  /**
   * @param {{ name: string, content: Blob }[]} chosen
   * @param {string} [group] their patient or slide, if the person named it
   */
  addMany(chosen, group) {
    const wanted = withoutClutter(chosen);
    const shared = { addition: newKey(), group };
    const images = wanted.filter(({ name }) => !TABLE.test(name));
    const tables = wanted.filter(({ name }) => TABLE.test(name));
    const files = [...images, ...tables].map(({ name, content }) =>
      this.#file(name, content, shared),
    );
    // The server adds nothing until it knows that no more will come, even if the last one fails.
    const end = { ...shared, ending: /** @type {const} */ ("whole") };
    if (files.length > 1) files.push(this.#file("The upload", new Blob(), end));
    this.items.push(...files.map((file) => ({ file })));
    this.#start(files);
  }

  /** @param {string} name of a folder on the server */
  addFolder(name) {
    const file = this.#file(name, new Blob(), { isFolder: true, addition: newKey() });
    this.items.push({ file });
    this.#start([file]);
  }

  /**
   * One image, ahead of any others, with the view of its case.
   * @param {File} content
   * @param {Viewer} viewer
   * @returns {Promise<Uploaded>}
   */
  open(content, viewer) {
    const file = this.#file(content.name, content);
    return new Promise((settle) => {
      const place = this.items.findLastIndex((item) => item.viewer) + 1;
      const item = { file, viewer, settle, isOnlyInMemory: true };
      this.items.splice(place, 0, item);
      this.#run();
      // A small file has arrived by then, and storing it meanwhile would slow its prediction.
      setTimeout(() => {
        if (!this.items.includes(item)) return;
        item.isOnlyInMemory = false;
        this.#start([file]);
      }, BEFORE_KEEPING);
    });
  }

  /** @param {WaitingFile[]} files */
  async #start(files) {
    this.#run();
    if (await waitingFiles.keep(files)) for (const file of files) this.#kept.add(file);
    this.changed.emit();
  }

  /** Go on with what a reload or a closed tab left. */
  async adopt() {
    const left = await waitingFiles.all();
    const own = new Set(this.items.map(({ file }) => file.key));
    const adopted = left.filter((file) => file.identity === page.identity && !own.has(file.key));
    if (adopted.length && !this.tally.done) this.tally = { ...this.tally, ...recall("tally", {}) };
    this.items.push(...adopted.map((file) => ({ file, isAdopted: true })));
    this.#run();
  }

  cancel() {
    const [, ...rest] = this.items;
    const unsent = this.problem ? this.items : rest; // else the first is on its way
    // The server is told, unless that is the very thing which has failed.
    const dropped = unsent.filter(({ file }) => file.ending !== "whole");
    const endings = unsent.filter((item) => !dropped.includes(item)).map(({ file }) => file);
    for (const file of endings) file.ending = "stopped";
    waitingFiles.keep(endings);
    waitingFiles.drop(dropped.map(({ file }) => file.key));
    for (const item of dropped) item.settle?.({ skipped: [`${item.file.name} was not added.`] });
    if (unsent.length) this.tally.notes.push("Stopped. Nothing of an unfinished upload is added.");
    this.items = this.items.filter((item) => !dropped.includes(item));
    this.changed.emit();
  }

  async #run() {
    if (this.#isRunning || !this.items.length) return;
    this.#isRunning = true;
    while (this.items.length) {
      this.changed.emit();
      const item = this.items[0];
      try {
        const isSentAlready = item.isAdopted && !(await waitingFiles.has(item.file.key));
        this.#settle(item, isSentAlready ? {} : await this.#send(item));
        this.problem = "";
      } catch (error) {
        await this.#failed(item, asServerError(error));
      }
    }
    const tally = this.tally;
    this.tally = emptyTally();
    remember("tally", null);
    this.#isRunning = false;
    this.problem = "";
    this.changed.emit();
    if (tally.lastKey) this.finished.emit(tally);
    this.undecided.emit(tally);
  }

  /**
   * @param {Item} item
   * @returns {Promise<Uploaded>}
   */
  async #send({ file, viewer }) {
    const limit = /\.zip$/i.test(file.name) ? 2000 : 200;
    if (file.content.size > limit * MEGABYTE) {
      throw new ServerError(`${file.name} is over the limit of ${limit} MB.`, 413);
    }
    const about = {
      ...viewer,
      project: file.project,
      key: file.key,
      name: file.name,
      is_folder: file.isFolder,
      ending: file.ending,
      addition: file.addition,
      group: file.group,
      then_view: Boolean(viewer),
      more_to_come: this.items.some(
        (other) => file.addition && other.file !== file && other.file.addition === file.addition,
      ),
    };
    return sendFile("upload", about, file.content);
  }

  /**
   * @param {Item} item
   * @param {ServerError} error
   */
  async #failed(item, error) {
    const { name, content } = item.file;
    const isReadable = await content
      .slice(0, 1)
      .arrayBuffer()
      .then(Boolean, () => false);
    if (error.isFinal) {
      const message = error.message.includes(name) ? error.message : `${name}: ${error.message}`;
      this.#settle(item, { skipped: [message] });
    } else if (!isReadable) {
      this.#settle(item, { skipped: [`${name} could not be read. Check that it is still there.`] });
    } else {
      this.problem = error.message;
      this.changed.emit();
      await new Promise((resolve) => setTimeout(resolve, RETRY));
    }
  }

  /**
   * @param {Item} item
   * @param {Uploaded} result
   */
  #settle(item, result) {
    this.items = this.items.filter((other) => other !== item);
    if (!item.isOnlyInMemory) waitingFiles.drop([item.file.key]);
    if (item.settle) {
      item.settle(result);
      this.undecided.emit({ withFrames: result.withFrames ?? [], inSeries: [] });
      return;
    }
    const tally = this.tally;
    if (tally.lastKey === item.file.key) return; // it was counted just before a reload
    tally.lastKey = item.file.key;
    if (!item.file.ending) tally.done++;
    for (const count of COUNTS) tally[count] += result[count] ?? 0;
    tally.skipped = tally.skipped.concat(result.skipped ?? []);
    tally.notes = tally.notes.concat(result.notes ?? []);
    tally.withFrames = tally.withFrames.concat(result.withFrames ?? []);
    tally.inSeries = tally.inSeries.concat(result.inSeries ?? []);
    remember("tally", tally);
  }
}

export const uploader = new Uploader();
