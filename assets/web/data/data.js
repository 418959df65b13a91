// The place on the page "Images and tables" where files are chosen. The bar takes what is dropped.
import { takeFrom } from "../shared/choosing.js";
import { builtOnce } from "../shared/connection.js";
import { optionsFor, partsOf } from "../shared/parts.js";
import { uploader } from "../shared/uploader.js";

/** @typedef {{ folders: string[], isCompact: boolean }} Data */

class Chooser {
  /** Has Python draw the page again. */
  rerun = () => {};

  /** @param {HTMLElement} root */
  constructor(root) {
    this.root = root;
    const $ = partsOf(root);
    for (const kind of ["files", "folder"]) {
      $(`pick-${kind}`).onclick = () => $(`picked-${kind}`).click();
      $(`picked-${kind}`).onchange = () => takeFrom($.input(`picked-${kind}`));
    }
    this.onServer = $.select("server-folder");
    this.onServer.onchange = () => {
      uploader.addFolder(this.onServer.value);
      this.onServer.value = "";
    };
    uploader.finished.listen(root, () => this.rerun());
    uploader.arranged.listen(root, () => this.rerun());
    root.hidden = false; // its buttons work from now on
  }

  /** @param {Data} data */
  draw({ folders, isCompact }) {
    this.root.classList.toggle("compact", isCompact);
    if (this.onServer.length === folders.length + 1) return;
    this.onServer.replaceChildren(...optionsFor("From the server…", folders));
    this.onServer.hidden = !folders.length;
  }
}

/** @param {import("../streamlit.js").ComponentArguments<Data>} args */
export function mount(args) {
  const chooser = builtOnce(args, (root) => new Chooser(root));
  chooser.rerun = () => args.setTriggerValue("added", Date.now());
  chooser.draw(args.data);
}
