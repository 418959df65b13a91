// The image with what lies over it: its masks, its regions, and the frame that the model sees.
import { element } from "../dom.js";
import { button, needsDrawing, setText } from "../shared/parts.js";
import { drawScan, setUpDisplay } from "./display.js";
import { Evidence } from "./evidence.js";
import { Levels } from "./levels.js";
import { Stage } from "./stage.js";
import { Tools } from "./tools.js";
import { Views } from "./views.js";

/** @import { ShownView, View } from "../types.js" */
/** @import { Panel } from "./review-panel.js" */

export class ScanViewer {
  /** @param {Panel} panel */
  constructor(panel) {
    const { $ } = panel;
    this.panel = panel;
    this.$ = $;
    this.views = new Views($, (isSameView) => this.#turned(isSameView));
    this.stage = new Stage($);
    this.evidence = new Evidence(panel, this.views, this.stage, () => this.#drawHint());
    this.tools = new Tools($, this.stage, {
      drawn: (tool, box) => {
        if (tool === "draw-region") panel.actions.addRegion(box);
        else panel.actions.act(tool === "crop" ? "crop" : "move", { box });
      },
      changed: () => this.#drawHint(),
    });
    $("artefact").onclick = () => panel.actions.act("artefact", { saw_model: true });
    $("uncrop").onclick = () => panel.actions.act("crop", { box: null });
    $("region").onchange = () => {
      panel.navigator.openCase(Number($.select("region").value));
      $("region").blur(); // gives the keys back to the shortcuts
    };
    $("picture").onload = () => this.#drawSeen();
    setUpDisplay($);
    this.levels = new Levels($);
  }

  /** @param {string} concept the one that the keyboard has moved to */
  lookAt(concept) {
    this.evidence.follow(concept);
  }

  /**
   * @param {View} view
   * @param {string | null} picture its URL, or null if it is missing
   * @param {boolean} isNewCase
   */
  update(view, picture, isNewCase) {
    const { $ } = this;
    if (needsDrawing($("sheet"), [view.case, view.model?.version, picture])) {
      const hasNewViews = this.views.show(view.project, view.case, picture);
      const shown = this.views.current?.view ?? view.case;
      const hasNewShape =
        String([shown.size, shown.pixelSize]) !== String([this.stage.size, this.stage.pixelSize]);
      if (isNewCase || hasNewViews || hasNewShape) {
        this.stage.show(shown);
        this.tools.choose(null);
      }
      this.#draw(view);
    }
    this.evidence.update(view, isNewCase);
    this.#drawHint();
  }

  /** @param {boolean} isSameView */
  #turned(isSameView) {
    const { current, areMany } = this.views;
    if (!current || !this.panel.live) return;
    if (!this.views.index) this.panel.picture = current.picture; // the cache may have dropped it
    this.stage.show(current.view, areMany || isSameView);
    if (!isSameView) this.tools.leaveView();
    this.#draw(this.panel.live);
    this.evidence.followView();
  }

  /** @param {View} view */
  #draw(view) {
    const { current, index } = this.views;
    if (!current) return;
    drawScan(this.$, view.project, current.view, current.picture);
    this.levels.show(view.project, current.view.levels);
    this.#drawOver(view);
    if (index) this.#drawOverFurther(current.view);
    this.evidence.place();
    this.#drawSeen();
  }

  /**
   * Crops and regions are drawn on the first view, so a further one has only its outline.
   * @param {ShownView} shown
   */
  #drawOverFurther({ box }) {
    const { $ } = this;
    for (const id of ["draw-region", "move-region", "crop", "cropped", "region", "seen"]) {
      $(id).hidden = true;
    }
    $("frame").className = "";
    const outline = element("div", "region current");
    if (box) this.stage.place(outline, box);
    $("regions").replaceChildren(...(box ? [outline] : []));
  }

  /** @param {View} view */
  #drawOver(view) {
    const { $ } = this;
    const shown = view.case;
    const hasModel = Boolean(view.model && shown.seen);
    if (shown.seen) this.stage.place($("frame"), shown.seen);
    const isPart = String(shown.seen) !== String([0, 0, shown.size]);
    $("frame").className =
      hasModel && isPart && String(shown.seen) !== String(shown.box) ? "marked" : "";
    $("draw-region").hidden = !view.saved || !shown.size || Boolean(view.study);
    for (const id of ["look", "seen"]) $(id).hidden = !hasModel;
    const isFoundCell = view.model?.findsCells && shown.box; // Move puts that on another cell
    $("crop").hidden = !hasModel || Boolean(view.study || isFoundCell);
    $("move-region").hidden = !view.saved || !shown.box || Boolean(view.study);
    $("artefact").hidden = !view.model?.findsCells || Boolean(view.study);
    this.tools.region = shown.box;
    this.#drawCrop(view);
    this.#drawRegions(view);
  }

  /**
   * A model that finds cells frames each at one magnification, so a box can only pick the cell.
   * @param {View} view
   */
  #drawCrop({ case: { crop }, model }) {
    const { $ } = this;
    const picksCell = Boolean(model?.findsCells);
    this.tools.picksCell = picksCell;
    setText($("crop"), picksCell ? "Pick cell" : "Crop");
    $("crop").title = picksCell
      ? "Show the model which cell is meant"
      : "Choose what the model sees of this case";
    setText($("uncrop"), picksCell ? "Clear pick" : "Clear crop");
    for (const id of ["uncrop", "cropped"]) $(id).hidden = !crop;
    $("frame").classList.toggle("alone", Boolean(crop && model));
    if (crop) this.stage.place($("cropped"), crop);
  }

  /** @param {View} view */
  #drawRegions({ case: shown }) {
    const { $ } = this;
    const options = [];
    const frames = [];
    for (const { number, box } of shown.regions) {
      const name = box ? `Region ${frames.length + 1}` : "Whole image";
      options.push(new Option(name, String(number), false, number === shown.number));
      if (!box) continue;
      const frame = element("div", number === shown.number ? "region current" : "region");
      const open = () => this.panel.navigator.openCase(number);
      const attributes = { "aria-label": `Open ${name}`, tabindex: -1 };
      frame.append(button(String(frames.length + 1), open, "", attributes));
      this.stage.place(frame, box);
      frames.push(frame);
    }
    $("regions").replaceChildren(...frames);
    $("region").replaceChildren(...options);
    $("region").hidden = !frames.length;
  }

  #drawSeen() {
    const picture = this.$.image("picture");
    const canvas = this.$.canvas("seen");
    const seen = this.panel.live?.case.seen;
    if (!seen || !picture.complete || !picture.naturalWidth) return;
    const side = 80;
    Object.assign(canvas, { width: side, height: side });
    const scale = picture.naturalWidth / this.stage.size[0];
    const [left, top, right, bottom] = seen.map((edge) => edge * scale);
    const context = canvas.getContext("2d");
    context?.drawImage(picture, left, top, right - left, bottom - top, 0, 0, side, side);
  }

  #drawHint() {
    const view = this.panel.live;
    if (!view) return;
    const special = this.tools.hint || this.evidence.hint;
    setText(this.$("image-hint"), special || view.framing);
    this.$("examples").toggleAttribute("hidden", Boolean(special || view.case.crop));
  }
}
