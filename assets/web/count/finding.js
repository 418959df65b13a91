// Has the model look at the fields again: with the boxes that people gave it, or at another scale.
import { setPressed } from "../dom.js";
import { outbox } from "../shared/outbox.js";
import { asServerError, call, page } from "../shared/server.js";

/** @import { Box, CountView as Count, ShownField as Field } from "../types.js" */

export class Finding {
  isMeasuring = false; // the next drag is round the ruler
  #isBusy = false;
  #ruler = "";
  /** @type {Field | undefined} */
  #field;

  /** @param {import("./count.js").CountPage} owner */
  constructor(owner) {
    this.owner = owner;
    const { $ } = owner;
    $("find-rest").onclick = () =>
      this.#run(() => call("count-find", { project: page.project, group: owner.groups.chosen }));
    $("measure").onclick = () => this.measure(!this.isMeasuring);
    $("unmeasure").onclick = () => this.#setScale(null);
  }

  /** @param {Count} count */
  show({ ruler, scale }) {
    this.#ruler = ruler;
    this.owner.$("scale").hidden = !scale;
    this.owner.$("scale-text").textContent = scale;
  }

  /** @param {Field | undefined} field the one on the screen */
  follow(field) {
    const { $ } = this.owner;
    this.#field = field;
    $("measure").hidden = !field?.scale;
    $("unmeasure").hidden = !field?.isScaleGiven;
    $("ruler").hidden = !(this.isMeasuring && field?.scale);
    if (field?.scale && field.size)
      $("ruler").style.width = `${(100 * field.scale) / field.size[0]}%`;
    for (const id of ["find-rest", "measure", "unmeasure"]) $.button(id).disabled = this.#isBusy;
    setPressed($("measure"), this.isMeasuring);
  }

  /** @param {boolean} isOn */
  measure(isOn) {
    if (isOn === this.isMeasuring) return;
    this.isMeasuring = isOn;
    this.follow(this.#field);
    const hint = `The circle should be as wide as a ${this.#ruler}. If it is not, drag a box closely round one.`;
    this.owner.changes.tell(isOn ? hint : "");
  }

  /** @param {Box} box round the ruler */
  measured([left, top, right, bottom]) {
    this.#setScale((right - left + bottom - top) / 2);
  }

  /** @param {number | null} width */
  #setScale(width) {
    const image = this.#field?.image;
    if (image) this.#run(() => call("count-scale", { project: page.project, image, width }));
  }

  /** @param {() => Promise<string>} request */
  async #run(request) {
    const { changes } = this.owner;
    if (outbox.items.length) return changes.tell("Your changes are still being saved. Try again.");
    this.measure(false);
    this.#isBusy = true;
    this.follow(this.#field);
    changes.tell("Looking…");
    const result = await request().catch(asServerError);
    this.#isBusy = false;
    this.follow(this.#field);
    changes.tell(result instanceof Error ? result.message : result);
    this.owner.load();
  }
}
