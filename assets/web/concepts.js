// The list of concepts. Rows are built once a model, and only those that changed are redrawn.

import { element, holding, isPressed, setPressed } from "./dom.js";
import { Checklist } from "./review/checklist.js";
import { SeveralLine } from "./review/several.js";
import { setText } from "./shared/parts.js";
import { placeForDigit } from "./shared/value-keys.js";

const ALWAYS_DRAWN = 40; // concepts

export class ConceptList {
  constructor(panel) {
    this.panel = panel;
    const $ = (this.$ = panel.$);
    $("search").oninput = () => this.arrange();
    $("by-doubt").onclick = () => {
      setPressed($("by-doubt"), !isPressed($("by-doubt")));
      this.arrange();
    };
    $("fold").onclick = () => {
      this.folded = new Set(this.folded.size ? [] : this.groups.keys());
      this.arrange();
    };
  }

  setSchema({ concepts }) {
    let start = 0;
    this.rows = concepts.map((concept, index) => {
      const row = this.buildRow(concept, index, start);
      start += concept.values.length;
      return row;
    });
    this.groups = new Map();
    for (const row of this.rows) {
      if (row.group && !this.groups.has(row.group)) this.groups.set(row.group, this.buildGroup(row.group));
      this.groups.get(row.group)?.rows.push(row);
    }
    const checklists = [...this.groups.values()].filter((group) => group.rows.every((row) => row.tick));
    for (const group of checklists) group.line = new (group.rows[0].askedAs === group.rows[0].name ? Checklist : SeveralLine)(this, group.name, group.rows, group.node.onclick);
    this.lines = checklists.map((group) => group.line);
    this.watchRows();
    this.folded = new Set(checklists.map((group) => group.name));
    this.active = null;
    this.$("fold").hidden = !this.groups.size;
  }

  // With hundreds of concepts, an answer redraws only the rows near the screen. The others follow
  // as they come near.
  watchRows() {
    this.watcher?.disconnect();
    if (this.rows.length <= ALWAYS_DRAWN) return;
    const byNode = new Map([...this.rows, ...this.lines].map((row) => [row.node, row]));
    this.watcher = new IntersectionObserver((entries) => {
      const live = this.panel.live;
      for (const { target, isIntersecting } of entries) {
        const row = byNode.get(target);
        row.isFar = !isIntersecting;
        if (isIntersecting && live) row.members ? row.draw(live) : this.drawRow(row, live, live.before);
      }
    }, { root: this.$("concepts"), rootMargin: "40px" });
    for (const node of byNode.keys()) this.watcher.observe(node);
  }

  buildGroup(name) {
    const node = element("button", "heading clip", name);
    node.onclick = () => {
      if (!this.folded.delete(name)) this.folded.add(name);
      this.arrange();
      (node.isConnected ? node : this.groups.get(name).line.node).focus();
    };
    return { name, node, rows: [] };
  }

  buildRow(concept, index, start) {
    const row = { ...concept, index, start };
    row.title = element("div", "label", "", { title: concept.definition || concept.label });
    if (concept.hasGuide) {
      row.title = element("button", "label explained", "", { tabindex: -1, title: concept.definition || "Show examples" });
      row.title.onclick = () => this.panel.explain(concept.name);
    }
    row.state = element("div", "state");
    row.caution = element("div", "caution");
    row.buttons = concept.values.map((value, v) => {
      const button = element("button", "value", "", { tabindex: -1, "data-value": value });
      button.onclick = () => this.choose(row, v);
      return holding(button, element("span", "fill"), element("span", "text grow", value), element("span", "percent"));
    });
    row.unsure = element("button", "unsure toggle", "?", { tabindex: -1, title: "Can't tell", "aria-label": `${concept.label}: can't tell` });
    row.unsure.onclick = () => this.choose(row, null);
    const values = holding(element("div", "values"), ...row.buttons);
    const longest = Math.max(...concept.values.map((value) => value.length));
    const room = longest > 40 ? 1 : longest > 11 || concept.values.length === 4 ? 2 : 3;
    values.style.setProperty("--columns", Math.min(room, concept.values.length));
    row.node = element("div", "row", "", { role: "group", "aria-label": concept.label, tabindex: -1, "data-concept": concept.name });
    row.node.addEventListener("focusin", () => this.activate(row));
    holding(row.node, holding(element("div"), row.title, row.state), values, row.unsure, row.caution);
    return row;
  }

  // The row's answer once the clicks in flight have landed: an index, null for "can't tell", or -1.
  intended(row) {
    const last = this.panel.pending.findLast((event) => [row.name, row.askedAs].includes(event.concept) || ["reset", "empty"].includes(event.action));
    if (Array.isArray(last?.value)) return Number(last.value.includes(row.tick));
    if (last) return last.action === "answer" ? row.values.indexOf(last.value) : last.action === "cant_tell" ? null : -1;
    return this.panel.live.cantTell.includes(row.name) ? null : this.panel.live.answered[row.index];
  }

  // Choosing the same thing again gives the concept back to the model.
  choose(row, v) {
    if (!row) return;
    if (row.members) return row.choose(v);
    const concept = row.name;
    if (this.intended(row) === v) this.panel.send("release", { concept });
    else if (v === null) this.panel.send("cant_tell", { concept });
    else if (v < row.values.length) this.panel.send("answer", { concept, value: row.values[v] });
  }

  chooseByDigit(digit) {
    const row = this.active;
    const place = row.members ? row.placeFor(digit) : placeForDigit(row.values, digit, this.intended(row));
    if (place !== undefined || digit === "0") this.choose(row, place ?? null);
  }

  confirm(row) {
    if (row?.members) return row.confirm();
    const shown = row ? this.panel.live.shown[row.index] : -1;
    if (shown >= 0 && (this.intended(row) ?? -1) < 0) this.choose(row, shown);
  }

  markWaiting() {
    for (const line of this.lines) line.markWaiting(this.panel.live);
    for (const row of this.rows) {
      const intended = this.intended(row);
      row.buttons.forEach((button, v) => button.classList.toggle("waiting", v === intended && v !== this.panel.live.answered[row.index]));
    }
  }

  // Only the active row is in the tab order, so Tab crosses 312 concepts in a few presses.
  activate(row) {
    if (row === this.active) return;
    for (const [each, on] of [[this.active, false], [row, true]]) {
      if (!each) continue;
      each.node.classList.toggle("active", on);
      for (const button of [...each.buttons, each.unsure]) button.tabIndex = on ? 0 : -1;
    }
    if (this.active) this.panel.viewer.lookAt(row.name);
    this.active = row;
  }

  // A concept in a folded checklist is shown by that line.
  showing(row) {
    const line = this.groups.get(row?.group)?.line;
    if (!this.visible.includes(line)) return row;
    line.current = row;
    return line;
  }

  goTo(row) {
    if (!row) return;
    row = this.showing(row);
    if (!this.visible.includes(row)) {
      this.$("search").value = "";
      this.folded.delete(row.group);
      this.arrange();
    }
    row.node.focus({ preventScroll: true });
    row.node.scrollIntoView({ block: "nearest" });
  }

  move(step) {
    const at = this.visible.indexOf(this.active) + step;
    this.goTo(this.visible[Math.min(this.visible.length - 1, Math.max(0, at))]);
  }

  suggested() {
    return this.rows.find((row) => row.name === this.panel.live.question);
  }

  // The order changes only when asked or with a new image, never under the pointer.
  arrange() {
    const query = this.$("search").value.trim().toLowerCase();
    const byDoubt = isPressed(this.$("by-doubt"));
    const rows = this.rows.filter((row) => [row.label, row.group ?? "", ...row.values].join(" ").toLowerCase().includes(query));
    const certainty = (row) => this.panel.live.p[row.start + this.panel.live.shown[row.index]];
    if (byDoubt) rows.sort((a, b) => certainty(a) - certainty(b));
    const [nodes, placed] = [[], new Set()];
    this.visible = [];
    for (const row of rows) {
      const group = byDoubt || query ? null : this.groups.get(row.group);
      if (placed.has(group)) continue;
      if (group) {
        placed.add(group);
        const line = this.folded.has(group.name) && group.line;
        nodes.push((line || group).node);
        if (line) this.visible.push(line);
        group.node.setAttribute("aria-expanded", String(!this.folded.has(group.name)));
      }
      for (const member of !group ? [row] : this.folded.has(group.name) ? [] : group.rows) {
        member.title.textContent = group ? member.short : member.label;
        member.node.classList.toggle("grouped", Boolean(group));
        nodes.push(member.node);
        this.visible.push(member);
      }
    }
    this.$("concepts").replaceChildren(...(nodes.length ? nodes : [element("p", "small", query ? "No concept matches." : "This project asks for the class alone.")]));
    this.$("fold").textContent = this.folded.size ? "Unfold all" : "Fold all";
    this.nameGroups();
    if (!this.visible.includes(this.active) && this.visible.length) this.activate(this.visible[0]);
  }

  // A folded group still says what happened inside it.
  nameGroups() {
    for (const { name, node, rows } of this.groups.values()) {
      const count = (source) => rows.filter((row) => row.source === source).length;
      const notes = !this.folded.has(name) ? [] : [
        `${rows.length} concepts`,
        count("confirmed") && `${count("confirmed")} confirmed`,
        count("propagated") && `${count("propagated")} changed`,
        rows.some((row) => row.name === this.panel.live.question) && "check next",
      ];
      const text = [name, ...notes.filter(Boolean)].join(" · ");
      if (node.textContent !== text) node.textContent = text;
    }
  }

  update(live, before, isNewCase) {
    for (const row of this.rows) this.drawRow(row, live, before);
    for (const line of this.lines) line.draw(live);
    if (!isNewCase) return this.nameGroups();
    this.arrange();
    if (live.study) {
      this.activate(this.visible[0]);
      this.$("concepts").scrollTop = 0;
    }
    const first = this.showing(this.suggested());
    if (this.visible.includes(first)) {
      this.activate(first);
      const list = this.$("concepts");
      const below = first.node.getBoundingClientRect().bottom - list.getBoundingClientRect().bottom;
      if (below > 0) list.scrollTop += below + list.clientHeight / 2;
    }
  }

  drawRow(row, live, before) {
    const [shown, was] = [live.shown[row.index], before.shown[row.index]];
    const source = live.origins[row.index];
    if (row.source !== source) row.node.dataset.source = row.source = source;
    if (row.isFar) return;
    const [remark, caution] = [live.remarks[row.index], Object.hasOwn(live.cautions, row.name) ? live.cautions[row.name] : ""];
    const [cantTell, look, ask] = [live.cantTell.includes(row.name), live.worthALook.includes(row.name), live.question === row.name];
    const [p, percents] = [live.p, live.percents].map((all) => all.slice(row.start, row.start + row.values.length));
    // After a blind reading, the model's own opinion stands beside each answer.
    const advises = live.study?.reading === 2 && source === "confirmed" && was >= 0;
    const signature = [advises, percents, remark, caution, shown, was, source, cantTell, look, ask].join();
    if (signature === row.signature) return;
    row.signature = signature;
    row.node.classList.toggle("ask", ask);
    row.node.classList.toggle("look", look);
    row.node.classList.toggle("differs", advises && shown !== was);
    setText(row.state, remark);
    setText(row.caution, caution);
    setPressed(row.unsure, cantTell);
    row.buttons.forEach((button, v) => {
      const mine = source === "confirmed" && v === shown;
      button.className = `value${v === shown ? " shown" : v !== was ? "" : advises ? " advised" : " was"}`;
      button.firstChild.style.backgroundSize = `${Math.round(Math.max(0, p[v]) / 10)}% 100%`;
      setText(button.lastChild, percents[v]);
      button.title = mine ? (was < 0 ? "Click to take it back" : "Click to give it back to the model") : row.values[v];
      setPressed(button, mine);
    });
  }
}
