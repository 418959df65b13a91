// The button that downloads a whole project.

import { connect } from "./connection.js";
import { fetchAfterSaving } from "./downloads.js";
import { builtOnce, partsOf, saveAs } from "./parts.js";
import { asServerError, page } from "./server.js";

/** @param {import("../streamlit.js").ComponentArguments<object>} args */
export function mount({ parentElement, data }) {
  connect(data);
  builtOnce(parentElement, build);
}

/** @param {HTMLElement} root */
function build(root) {
  const $ = partsOf(root);
  $.button("pack").disabled = false;
  $("pack").onclick = async () => {
    const { project, projectName } = page;
    $.button("pack").disabled = true;
    $("packing").textContent = "Packing…";
    const packed = await fetchAfterSaving("pack", { project }).catch(asServerError);
    if (!(packed instanceof Error)) saveAs(packed.content, `${projectName}.ecbm`);
    $("packing").textContent = packed instanceof Error ? packed.message : packed.problem;
    $.button("pack").disabled = false;
  };
  return $;
}
