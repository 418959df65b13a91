// The class: before and after, the next question, and the reasons.

class Verdict {
  constructor(panel) {
    this.panel = panel;
    const $ = (this.$ = panel.$);
    $("own-class").onchange = (event) => {
      panel.send("class", { value: event.target.value || null });
      panel.list.goTo(panel.list.active); // or the next shortcut would pick a class by its letter
    };
    $("question").onclick = () => panel.list.goTo(panel.list.suggested());
    $("why-toggle").onclick = () => {
      setPressed($("why-toggle"), (panel.wants.why = !panel.wants.why));
      this.revealWhy = panel.wants.why;
      panel.flush();
    };
  }

  setSchema({ classes }) {
    this.$("own-class").replaceChildren(new Option("Set the class yourself…", ""), ...classes.map((name) => new Option(name, name)));
  }

  update(live) {
    const [$, top] = [this.$, live.classes[0]];
    $("verdict").textContent = live.uncertain ? "Uncertain" : top.name;
    $("verdict").className = live.uncertain ? "uncertain" : "";
    const origin = { confirmed: "Set by you", propagated: `Changed from ${live.predictedClass}`, predicted: "Predicted class" }[live.classSource];
    $("verdict-note").textContent = [
      live.uncertain ? `Perhaps ${top.name}` : origin,
      live.gradient && "by gradient descent, so the percentages are not calibrated",
    ].filter(Boolean).join(", ");
    $("own-class").value = live.knownClass ?? "";
    $("own-class").options[0].text = live.knownClass ? "Let the model decide" : "Set the class yourself…";
    $("classes").replaceChildren(...live.classes.slice(0, live.why ? 2 : undefined).map((entry) => this.classRow(entry, Boolean(live.summary))));
    const question = this.panel.list.suggested();
    $("question").disabled = !question;
    $("question").className = question ? "" : "done";
    $("question").replaceChildren(
      element("div", "", question ? `Check next: ${question.label}` : "✓ Nothing more to ask"),
      element("div", "small", `${percent(live.confidence)} sure that everything is right`),
    );
    $("why").hidden = !live.why;
    if (live.why) this.drawWhy(live.why);
  }

  classRow({ name, was, now }, answered) {
    const meter = (kind, p) => element("div", kind, "", { style: `--p: ${p * 100}%` });
    const figures = answered && percent(was) !== percent(now) ? `${percent(was)} → ${percent(now)}` : percent(now);
    const line = holding(element("div", "bar"), element("span", "clip grow", name, { title: name }), element("span", "", figures));
    return holding(element("div", "class"), line, meter("meter", now), meter("meter before", answered ? was : 0));
  }

  drawWhy({ leader, runnerUp, total, parts, fixed, flip }) {
    const largest = Math.max(...parts.map(([, share]) => Math.abs(share)), 1e-9);
    const line = (label, share, className = "bar") => {
      const width = className === "bar" ? (Math.abs(share) / largest) * 100 : 0;
      const node = element("div", className, "", { style: `--p: ${width}%; --tone: var(${share < 0 ? "--amber" : "--teal"})` });
      return holding(node, element("span", "clip grow", label, { title: label }), element("span", "", `${share < 0 ? "−" : "+"}${Math.abs(share).toFixed(1)}`));
    };
    const change = flip
      ? `${flip.fewest ? "The fewest changes" : "The fewest changes found"} that make it ${flip.new_class}: ${flip.changes.join("; ")}.`
      : "No set of up to four changes was found that changes the class.";
    this.$("why").replaceChildren(
      element("p", "", `For ${leader} (+) against ${runnerUp} (−):`),
      ...parts.map(([label, share]) => line(label, share)),
      line("Log-odds", total, "bar total"),
      element("p", "", fixed ? "You set the class, which is not counted as evidence here." : change),
    );
    if (this.revealWhy) this.$("why").scrollIntoView({ block: "nearest" });
    this.revealWhy = false;
  }
}
