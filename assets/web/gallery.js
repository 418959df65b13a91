// The Queue page's thumbnails. It reports "open" with a case, and "accept" with a selection.

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".root");
  const signature = JSON.stringify(data.cases.map(({ thumbnail, ...rest }) => rest));
  if (root.signature === signature) return; // keep the selection through a rerun
  root.signature = signature;

  const boxes = [];
  const all = element("input", "", "", { type: "checkbox" });
  const accept = element("button");
  const selected = () => boxes.filter((box) => box.checked).map((box) => Number(box.value));
  const recount = () => {
    const n = selected().length;
    accept.textContent = n ? `Accept ${n} in bulk` : "Accept in bulk";
    accept.disabled = !n;
    all.checked = n === boxes.length;
  };
  all.onchange = () => {
    for (const box of boxes) box.checked = all.checked;
    recount();
  };
  accept.onclick = () => setTriggerValue("accept", selected());

  const cards = data.cases.map((item) => {
    const box = element("input", "", "", { type: "checkbox", value: item.id, "aria-label": `Select ${item.name}` });
    box.onchange = recount;
    boxes.push(box);
    const open = holding(
      element("button", "open", "", { title: `Review ${item.name}` }),
      element("img", "", "", { src: item.thumbnail, alt: "" }),
      element("div", `clip ${item.uncertain ? "uncertain" : "verdict"}`, `${item.uncertain ? "Uncertain" : item.class} ${percent(item.probability)}`),
      element("div", "small clip", item.name),
      element("div", "small clip", `${percent(item.confidence)} sure of all`),
      element("div", "small clip status", [item.status, ...item.warnings.map((text) => `⚠ ${text}`)].join(" · "), { "data-status": item.status }),
    );
    open.onclick = () => setTriggerValue("open", item.id);
    return holding(element("div", "card"), open, box);
  });
  root.replaceChildren(
    holding(element("div", "bar"), holding(element("label", "bar"), all, "Select this page"), accept, element("span", "small", "Bulk acceptance is recorded as such.")),
    holding(element("div", "cards"), ...cards),
  );
  recount();
}
