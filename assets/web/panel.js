// The Review panel: it draws what Python sends and reports actions. See app/panel.py.

const LEAVES_THE_CASE = new Set(["accept", "skip", "next", "back", "example", "upload", "delete"]);
const NOTE_DELAY = 1200; // ms after the last key

class Panel {
  constructor(root) {
    this.root = root;
    const found = {};
    const $ = (this.$ = (id) => (found[id] ??= root.querySelector(`#${id}`)));
    this.client = crypto.getRandomValues(new Uint32Array(3)).join("");
    Object.assign(this, { sent: 0, flushes: 0, pending: [], have: {}, parts: {}, wants: {} });
    this.viewer = new Viewer(this);
    this.list = new ConceptList(this);
    this.verdict = new Verdict(this);
    for (const action of ["undo", "reset", "accept", "skip", "flag", "back"]) $(action).onclick = () => this.send(action);
    for (const value of ["json", "pdf"]) $(value).onclick = () => this.send("download", { value });
    $("help").onclick = () => $("keys").showModal();
    $("delete").onclick = () => $("confirm").showModal();
    $("really-delete").onclick = () => this.send("delete");
    $("note").onblur = () => this.saveNote();
    $("note").oninput = () => {
      clearTimeout(this.noteTimer);
      this.noteTimer = setTimeout(() => this.saveNote(), NOTE_DELAY);
    };
    listenForKeys(this);
    listenForUploads(this);
  }

  saveNote() {
    if (!this.noteTimer) return;
    clearTimeout(this.noteTimer);
    this.noteTimer = null;
    this.send("note", { value: this.$("note").value });
  }

  // While the next image is on its way, a click could only be meant for one not yet seen.
  get leaving() {
    return this.pending.some((event) => LEAVES_THE_CASE.has(event.action));
  }

  send(action, details = {}) {
    if (this.leaving) return;
    this.saveNote();
    this.pending.push({ number: ++this.sent, case: this.live.case, action, ...details });
    this.error = this.notice = null;
    this.showSaving();
    this.flush();
  }

  flush() {
    const { client, pending: events, have, wants } = this;
    this.setStateValue("sync", structuredClone({ client, events, have, wants, flush: ++this.flushes }));
  }

  receive(data) {
    if (data.client === this.client) this.pending = this.pending.filter((event) => event.number > data.done);
    const fresh = Object.keys(data.parts).filter((name) => this.have[name] !== data.keys[name]);
    if (Object.keys(data.keys).some((name) => this.have[name] !== data.keys[name] && !fresh.includes(name))) return this.flush();
    const isNewCase = data.live.case !== this.live?.case || fresh.includes("schema") || fresh.includes("picture");
    this.live = data.live;
    for (const name of fresh) [this.parts[name], this.have[name]] = [data.parts[name], data.keys[name]];
    if (fresh.includes("schema")) for (const part of [this.viewer, this.list, this.verdict]) part.setSchema(this.parts.schema);
    if (fresh.includes("picture")) this.viewer.setPicture(this.parts.picture);
    if (fresh.includes("examples") || isNewCase) this.drawExamples();
    this.error = data.error ?? (isNewCase ? null : this.error);
    this.notice = data.notice || (isNewCase ? null : this.notice);
    this.list.update(this.live, this.parts.before, isNewCase);
    this.verdict.update(this.live);
    this.viewer.update(this.live);
    this.drawRest();
    if (data.download) this.download(data.download);
  }

  drawExamples() {
    this.$("example-box").hidden = !this.parts.examples.length;
    this.$("examples").replaceChildren(...this.parts.examples.map(([name, src], value) => {
      const button = element("button", "", "", { title: name, "aria-current": !this.live.saved && name === this.live.name });
      button.onclick = () => this.send("example", { value });
      return holding(button, element("img", "", "", { src, alt: name }));
    }));
  }

  drawRest() {
    const [$, live] = [this.$, this.live];
    $("name").title = $("name").textContent = live.name;
    $("summary").textContent = live.summary || "Click a value to confirm or correct it, and again to give it back. The other concepts and the class follow.";
    $("summary").className = live.summary ? "" : "idle";
    $("undo").disabled = !live.canUndo;
    $("reset").disabled = !live.summary && !live.cantTell.length;
    $("back").disabled = !live.canGoBack;
    $("delete").hidden = !live.saved;
    const typing = this.noteTimer || this.pending.some((event) => event.action === "note") || this.error;
    if (!typing && $("note").value !== live.note) $("note").value = live.note;
    const alerts = [["error", this.error], ["notice", this.notice], ...live.warnings.map((text) => ["warning", `⚠ ${text}`])].filter(([, text]) => text);
    if (String(alerts) !== this.alerts) $("alerts").replaceChildren(...alerts.map(([kind, text]) => element("p", kind, text)));
    this.alerts = String(alerts);
    this.showSaving();
  }

  showSaving() {
    const { saved, status, left } = this.live;
    const kept = !saved ? "not saved" : this.pending.length ? "saving…" : `saved · ${left.toLocaleString()} open`;
    this.$("status").textContent = status === "open" ? kept : `${status} · ${kept}`;
    this.root.classList.toggle("waiting", this.leaving);
    this.root.setAttribute("aria-busy", String(this.pending.length > 0));
  }

  download({ name, base64, key }) {
    if (key === this.downloaded) return;
    this.downloaded = key;
    const href = URL.createObjectURL(new Blob([Uint8Array.from(atob(base64), (c) => c.charCodeAt(0))]));
    element("a", "", "", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
  }
}

export default function ({ parentElement, data, setStateValue }) {
  const root = parentElement.querySelector(".root");
  root.panel ??= new Panel(root);
  root.panel.setStateValue = setStateValue;
  root.panel.receive(data);
}
