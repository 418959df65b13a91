// Buttons that download the project's tables. Each names its layout and its format.

import { connect } from "../shared/connection.js";
import { fetchAfterSaving } from "../shared/downloads.js";
import { builtOnce, partsOf, saveAs } from "../shared/parts.js";
import { asServerError, page } from "../shared/server.js";

/** @param {import("../streamlit.js").ComponentArguments<object>} args */
export function mount({ parentElement, data }) {
  connect(data);
  builtOnce(parentElement, build);
}

/** @param {HTMLElement} root */
function build(root) {
  const $ = partsOf(root);
  for (const button of root.querySelectorAll("button")) {
    button.disabled = false;
    button.onclick = async () => {
      button.disabled = true;
      $("exporting").textContent = "Preparing the file…";
      $("exporting").textContent = await download(button.dataset);
      button.disabled = false;
    };
  }
  return $;
}

/**
 * @param {DOMStringMap} wish
 * @returns {Promise<string>} what to say of it
 */
async function download({ layout, format }) {
  const { project, projectName } = page;
  const wanted = { project, layout, file_format: format };
  const file = await fetchAfterSaving("export", wanted).catch(asServerError);
  if (file instanceof Error) return file.message;
  saveAs(file.content, `${projectName}-${layout}.${format}`);
  return file.problem;
}
