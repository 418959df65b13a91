// How the image is shown on this screen: its light, full screen, and its masks.
import { element, isPressed, setPressed } from "../dom.js";
import { pictureOf } from "../shared/pictures.js";

/** @import { Parts } from "../shared/parts.js" */

/** @param {Parts} $ */
export function setUpDisplay($) {
  $("show-masks").onclick = () => {
    setPressed($("show-masks"), !isPressed($("show-masks")));
    $("masks").hidden = !isPressed($("show-masks"));
  };
  $("full-screen").hidden = !document.fullscreenEnabled;
  $("full-screen").onclick = () =>
    document.fullscreenElement ? document.exitFullscreen() : $("image-side").requestFullscreen();
  $("image-side").onfullscreenchange = () =>
    setPressed($("full-screen"), Boolean(document.fullscreenElement));
  setUpLight($);
}

/**
 * It stays from case to case, as on a reading station.
 * @param {Parts} $
 */
function setUpLight($) {
  const sliders = [$.input("brightness"), $.input("contrast")];
  const apply = () => {
    const [brightness, contrast] = sliders.map((slider) => 2 ** slider.valueAsNumber);
    const isChanged = brightness !== 1 || contrast !== 1;
    const filter = `brightness(${brightness}) contrast(${contrast})`;
    $("image-side").style.setProperty("--light", isChanged ? filter : "");
    $("light").textContent = isChanged ? "Light •" : "Light";
  };
  for (const slider of sliders) slider.oninput = apply;
  $("light-reset").onclick = () => {
    for (const slider of sliders) slider.value = "0";
    apply();
  };
  $("light").onclick = () => {
    setPressed($("light"), !isPressed($("light")));
    $("light-controls").hidden = !isPressed($("light"));
  };
}

/**
 * Draws the picture and its masks, or says why there is none.
 * @param {Parts} $
 * @param {number} project
 * @param {import("../types.js").ImageFacts} shown
 * @param {string | null} picture its URL
 */
export function drawScan($, project, shown, picture) {
  if (picture && $.image("picture").src !== picture) $.image("picture").src = picture;
  $("sheet").hidden = !picture;
  $("no-picture").hidden = Boolean(picture);
  $("no-picture").textContent = shown.missing || "The image could not be loaded.";
  $("measure").hidden = !shown.pixelSize;
  const outlines = shown.masks.map((mask) => {
    const outline = element("img", "", "", { alt: "", draggable: false });
    pictureOf(project, shown.image, mask).then(
      (url) => outline.setAttribute("src", url),
      () => outline.remove(),
    );
    return outline;
  });
  $("masks").replaceChildren(...outlines);
  $("show-masks").hidden = !outlines.length;
}
