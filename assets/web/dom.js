// Small helpers for our components. Text from users only ever goes through textContent.

export function element(tag, className = "", text = "", attributes = {}) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.textContent = text;
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

export function holding(node, ...children) {
  node.append(...children);
  return node;
}

// Rounding never claims certainty. The same as `percent` in printing/blocks.py.
export function percent(p) {
  return p >= 0.995 ? ">99%" : p < 0.005 ? "<1%" : `${Math.floor(p * 100 + 0.5 + 1e-9)}%`;
}

export function isPressed(button) {
  return button.getAttribute("aria-pressed") === "true";
}

export function setPressed(button, pressed) {
  button.setAttribute("aria-pressed", String(pressed));
}
