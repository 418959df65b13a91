// A case over the whole window: all of its image with the region outlined, its other views, and
// the viewer's tools.
import { element } from "../dom.js";
import { PlainViewer } from "../review/plain-viewer.js";
import { showDialog } from "./dialogs.js";
import { partsOf, setText } from "./parts.js";
import { ofCase, pictureOf, showPicture } from "./pictures.js";
import { asServerError, call, page } from "./server.js";

const SOURCES = ["../review/plain-viewer.html", "../base.css", "../review/viewer.css"];
const NO_SCALE = "The size of this image's pixels is not known, so there is no ruler.";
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
 * @param {{ what: string, take(millimetres: number): void }} [measuring] takes up the ruler; the
 *   dialog closes with the first length
 */
export async function enlarge(root, ref, kind = "region", measuring = undefined) {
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
    const viewer = new PlainViewer(partsOf(inner), { isWhole: true });
    viewer.show(project, scan, picture);
    if (!measuring) return;
    if (!scan.pixelSize) return setText(viewer.$("image-hint"), NO_SCALE);
    viewer.tools.measureFor(measuring.what, (length) => {
      inner.querySelector("dialog")?.close();
      measuring.take(length);
    });
  } catch (error) {
    style.textContent = "";
    side.textContent = asServerError(error).message;
  }
}
