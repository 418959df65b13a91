// Buttons that download a table, whose layout and format they name, or else a data set or a pack.
import { builtOnce } from "./connection.js";
import { download } from "./downloads.js";
import { partsOf } from "./parts.js";
import { page } from "./server.js";

/** @import { Exporting } from "../types.js" */
/** @typedef {{ layout?: Exporting["layout"], format: Exporting["file_format"] }} Choice */

/** @param {import("../streamlit.js").ComponentArguments<object>} args */
export function mount(args) {
  builtOnce(args, build);
}

/** @param {HTMLElement} root */
function build(root) {
  const $ = partsOf(root);
  for (const button of root.querySelectorAll("button")) {
    const { layout, format } = /** @type {Choice} */ (button.dataset);
    button.disabled = false;
    button.onclick = async () => {
      const { project, projectName } = page;
      button.disabled = true;
      $("exporting").textContent = layout ? "Preparing the file…" : "Packing…";
      const name = `${projectName}-${layout}.${format}`;
      const { problem } = layout
        ? await download("export", { project, layout, file_format: format }, name)
        : button.id === "dataset"
          ? await download("dataset", { project }, `${projectName}-dataset.zip`)
          : await download("pack", { project }, `${projectName}.ecbm`);
      $("exporting").textContent = problem;
      button.disabled = false;
    };
  }
  return $;
}
