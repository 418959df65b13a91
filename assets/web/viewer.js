// The image: zoom, the crop frame, what the model saw, and where it looked.

class Viewer {
  constructor(panel) {
    this.panel = panel;
    const $ = (this.$ = panel.$);
    $("crop").onclick = () => this.toggleCrop();
    $("uncrop").onclick = () => {
      this.setCropping(false);
      panel.send("crop", { value: null });
    };
    $("zoom-in").onclick = () => this.zoomBy(1.5);
    $("zoom-out").onclick = () => this.zoomBy(1 / 1.5);
    $("look").onclick = () => {
      setPressed($("look"), !isPressed($("look")));
      this.askForOverlay();
    };
    $("look-at").onchange = () => {
      this.askForOverlay();
      $("look").focus(); // gives the keys back to the shortcuts
    };
    $("picture").onload = () => this.drawSeen();
    $("stage").onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(event.deltaY < 0 ? 1.2 : 1 / 1.2);
    };
    $("stage").onpointerdown = (event) => this.drag(event);
    $("stage").onkeydown = (event) => this.key(event);
  }

  setSchema({ concepts, classes }) {
    const options = (label, kind, pairs) =>
      holding(element("optgroup", "", "", { label }), ...pairs.map(([name, text]) => new Option(text, JSON.stringify({ [kind]: name }))));
    this.$("look-at").replaceChildren(
      new Option("The leading class", '{"class":""}'),
      options("Concepts", "concept", concepts.map((c) => [c.name, c.label])),
      options("Classes", "class", classes.map((name) => [name, name])),
    );
    setPressed(this.$("look"), false);
    this.panel.wants.overlay = null;
  }

  setPicture({ url, size }) {
    this.size = size;
    this.$("picture").src = url;
    this.$("sheet").style.setProperty("--aspect", size[0] / size[1]);
    this.box = null;
    this.setCropping(false);
  }

  lookAt(concept) {
    if (!isPressed(this.$("look"))) return;
    this.$("look-at").value = JSON.stringify({ concept });
    this.askForOverlay();
  }

  askForOverlay() {
    const on = isPressed(this.$("look"));
    this.panel.wants.overlay = on ? JSON.parse(this.$("look-at").value) : null;
    if (on) this.$("image-hint").textContent = "Covering each part in turn…";
    this.panel.flush();
  }

  update(live) {
    const $ = this.$;
    if (String(live.box) !== String(this.box)) {
      this.box = live.box;
      this.drawFrame(this.box);
      this.drawSeen();
    }
    $("look-at").hidden = !isPressed($("look"));
    $("overlay").hidden = !live.overlay;
    if (live.overlay) this.drawOverlay(live.overlay.grid);
    this.hint();
  }

  hint() {
    const live = this.panel.live;
    let text = `What the model saw: ${live.pixels} × ${live.pixels} pixels${live.cropped ? ", from your crop" : ""}.`;
    if (live.overlay) text = `Bright parts speak for “${live.overlay.label}”: covering them lowers it most.`;
    if (this.cropping) text = "Drag a new frame, or move it with the arrow keys and size it with + and −.";
    this.$("image-hint").textContent = text;
  }

  drawFrame([left, top, right, bottom]) {
    const [w, h] = this.size;
    this.$("frame").style.inset = [top / h, 1 - right / w, 1 - bottom / h, left / w].map((x) => `${x * 100}%`).join(" ");
  }

  drawSeen() {
    const [picture, canvas] = [this.$("picture"), this.$("seen")];
    if (!this.box || !picture.complete || !picture.naturalWidth) return;
    const side = (canvas.width = canvas.height = this.panel.live.pixels);
    const [left, top, right, bottom] = this.box.map((x) => (x * picture.naturalWidth) / this.size[0]);
    canvas.getContext("2d").drawImage(picture, left, top, right - left, bottom - top, 0, 0, side, side);
  }

  // A spotlight: brightness carries the meaning, and the image's colours stay true.
  drawOverlay(grid) {
    const canvas = this.$("overlay");
    const side = (canvas.width = canvas.height = grid.length);
    const shade = grid.flat().flatMap((weight) => [8, 10, 24, 205 * (1 - weight)]);
    canvas.getContext("2d").putImageData(new ImageData(new Uint8ClampedArray(shade), side), 0, 0);
  }

  zoomBy(factor) {
    const zoom = Math.min(12, Math.max(1, this.zoom * factor));
    this.moveTo(zoom, this.pan.map((x) => (x * zoom) / this.zoom));
  }

  moveTo(zoom, pan) {
    const sheet = this.$("sheet");
    const reach = [sheet.offsetWidth, sheet.offsetHeight].map((side) => (side * (zoom - 1)) / 2);
    this.zoom = zoom;
    this.pan = pan.map((x, i) => Math.min(reach[i], Math.max(-reach[i], x)));
    sheet.style.transform = `translate(${this.pan[0]}px, ${this.pan[1]}px) scale(${zoom})`;
  }

  setCropping(on) {
    const $ = this.$;
    this.cropping = on;
    this.draft = null;
    this.moveTo(1, [0, 0]);
    setPressed($("crop"), on);
    $("crop").textContent = on ? "Done" : "Crop";
    $("stage").classList.toggle("cropping", on);
    $("uncrop").hidden = !on;
    $("look").hidden = on;
    if (this.box) this.drawFrame(this.box);
    if (on) $("stage").focus();
    this.hint();
  }

  toggleCrop() {
    const draft = this.draft;
    this.setCropping(!this.cropping);
    if (draft) this.panel.send("crop", { value: JSON.stringify(draft) });
  }

  propose(box) {
    const inside = box.map((x, i) => Math.round(Math.min(this.size[i % 2], Math.max(0, x))));
    if (inside[2] - inside[0] < 8 || inside[3] - inside[1] < 8) return;
    this.drawFrame((this.draft = inside));
  }

  drag(start) {
    const [stage, area, pan] = [this.$("stage"), this.$("sheet").getBoundingClientRect(), this.pan];
    const inImage = (e) => [((e.clientX - area.left) / area.width) * this.size[0], ((e.clientY - area.top) / area.height) * this.size[1]];
    stage.setPointerCapture(start.pointerId);
    stage.onpointermove = (event) => {
      if (!this.cropping) return this.moveTo(this.zoom, [pan[0] + event.clientX - start.clientX, pan[1] + event.clientY - start.clientY]);
      const [[x0, y0], [x1, y1]] = [inImage(start), inImage(event)];
      this.propose([Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)]);
    };
    stage.onpointerup = stage.onpointercancel = () => {
      stage.onpointermove = null;
      if (this.draft) this.toggleCrop();
    };
  }

  key(event) {
    const [dx, dy] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [0, 0];
    const grow = { "+": 1, "=": 1, "-": -1 }[event.key] ?? 0;
    if (this.cropping && event.key === "Enter") this.toggleCrop();
    else if (this.cropping && event.key === "Escape") this.setCropping(false);
    else if (!dx && !dy && !grow) return;
    else if (this.cropping) {
      const [step, shift] = [Math.min(...this.size) / 40, [dx - grow, dy - grow, dx + grow, dy + grow]];
      this.propose((this.draft ?? this.box).map((x, i) => x + step * shift[i]));
    } else if (grow) this.zoomBy(1.5 ** grow);
    else this.moveTo(this.zoom, [this.pan[0] - 30 * dx, this.pan[1] - 30 * dy]);
    event.preventDefault();
  }
}
