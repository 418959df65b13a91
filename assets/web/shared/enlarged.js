// A case over the whole window: all of its image with the region outlined, its other views, and
// the viewer's tools.
import { element } from "../dom.js";
import { PlainViewer } from "../review/plain-viewer.js";
import { showDialog } from "./dialogs.js";
import { partsOf } from "./parts.js";
import { ofCase, pictureOf, showPicture } from "./pictures.js";
import { asServerError, call, page } from "./server.js";

const SOURCES = ["../review/plain-viewer.html", "../base.css", "../review/viewer.css"];
const LABEL = "The image, enlarged";

/** @type {Promise<string[]> | undefined} */
let sources;

/** Fetches the viewer's markup and styles, once. */
function viewerSources() {
  const read = async (/** @type {string} */ path) =>
    (await fetch(new URL(path, import.meta.url))).text();
  sources ??= Promise.all(SOURCES.map(read));
  sources.catch(() => (sources = undefined));
  return sources;
}

/**
 * The dialog opens at once, so that no key goes to the page behind it, and is filled afterwards. It
 * has a shadow root of its own, since the viewer's ids are also those of the pages' parts.
 * @param {HTMLElement} root
 * @param {import("../types.js").CaseRef | undefined} ref
 * @param {"region" | "card"} [kind] a study's reader may have only the card
 */
export async function enlarge(root, ref, kind = "region") {
  if (!ref) return;
  if (kind === "card") {
    const stage = element("div", "stage");
    showDialog(root, LABEL, "enlarged", stage);
    return showPicture(stage, ofCase(kind, ref), "The image");
  }
  const { project } = page;
  const host = root.appendChild(element("div"));
  const shadow = host.attachShadow({ mode: "open" });
  const style = shadow.appendChild(element("style", "", "dialog { opacity: 0; }"));
  const side = element("section", "", "", { id: "image-side", "aria-label": "Image" });
  const inner = shadow.appendChild(element("div", "root"));
  showDialog(inner, LABEL, "enlarged", side).then(() => host.remove());
  try {
    const about = { project, case: ref.number, image: ref.image };
    const [[markup, ...styles], scan] = await Promise.all([
      viewerSources(),
      call("case-views", about),
    ]);
    const picture = await pictureOf(project, scan.image).catch(() => null);
    if (!side.isConnected) return; // it has been closed meanwhile
    style.textContent = styles.join("");
    side.innerHTML = markup;
    new PlainViewer(partsOf(inner), { isWhole: true }).show(project, scan, picture);
  } catch (error) {
    style.textContent = "";
    side.textContent = asServerError(error).message;
  }
}
