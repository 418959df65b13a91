// A case's views with the tools that change nothing: zoom, light, the ruler and the masks.
import { setText } from "../shared/parts.js";
import { drawScan, setUpDisplay } from "./display.js";
import { Levels } from "./levels.js";
import { Stage } from "./stage.js";
import { Tools } from "./tools.js";
import { Views } from "./views.js";

export class PlainViewer {
  #project = 0;

  /**
   * @param {import("../shared/parts.js").Parts} $
   * @param {{ isWhole?: boolean }} [options] `isWhole` opens a small region with all its image
   */
  constructor($, { isWhole = false } = {}) {
    this.$ = $;
    this.isWhole = isWhole;
    this.views = new Views(
      $,
      (isSameView) => this.#draw(isSameView || this.views.areMany),
      isWhole,
    );
    this.stage = new Stage($);
    const changed = () => setText($("image-hint"), this.tools.hint);
    this.tools = new Tools($, this.stage, { drawn() {}, changed });
    setUpDisplay($);
    this.levels = new Levels($);
  }

  /**
   * @param {number} project
   * @param {import("../types.js").Scan} scan
   * @param {string | null} picture the URL of its first view
   */
  show(project, scan, picture) {
    this.#project = project;
    this.views.show(project, scan, picture);
    this.tools.choose(null);
    this.#draw(false);
  }

  /** @param {boolean} keepsPlace */
  #draw(keepsPlace) {
    if (!this.views.current) return;
    const { view, picture } = this.views.current;
    this.stage.show(this.isWhole ? { ...view, box: null } : view, keepsPlace);
    this.tools.leaveView();
    drawScan(this.$, this.#project, view, picture);
    this.levels.show(this.#project, view.levels);
    this.$("extent").hidden = !view.box;
    if (view.box) this.stage.place(this.$("extent"), view.box);
  }
}
