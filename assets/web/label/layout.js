// How many images fit in a grid, and how large. The lengths are pixels, and match label.css.

/** A picture's longest side, for each use. */
export const SIDE = { grid: 640, single: 1600 };
const GAP = 4;
const CAPTION = 19; // a line of it
const WANTED = 156; // a tile's width
const SMALLEST = 96; // rather than go below this, the grid scrolls
const LARGEST = 340;
const SIDE_SHARE = 0.26; // of the width, for the large view
const BESIDE = 12;
const ABOVE_AND_BELOW = 92;
const FEWEST = 6;
const MOST = 24;

/**
 * Sets the width of the large view too.
 * @param {HTMLElement} root
 */
export function roomIn(root) {
  const side = Math.round(Math.max(240, root.clientWidth * SIDE_SHARE));
  root.style.setProperty("--side", `${side}px`);
  const columns = Math.floor((root.clientWidth - side - BESIDE + GAP) / (WANTED + GAP));
  const rows = Math.floor((root.clientHeight - ABOVE_AND_BELOW + GAP) / (WANTED + CAPTION + GAP));
  return Math.max(FEWEST, Math.min(columns * rows, MOST));
}

/**
 * Makes the tiles as large as they can be with all in sight, also where captions take several lines.
 * @param {HTMLElement} area
 * @param {number} count
 */
export function arrange(area, count) {
  for (const lines of [1, 2, 3]) {
    const across = (/** @type {number} */ n) => (area.offsetWidth + GAP) / n - GAP;
    const down = (/** @type {number} */ n) => (area.offsetHeight + GAP) / n - GAP - lines * CAPTION;
    let columns = Math.max(1, Math.floor(area.offsetWidth / (SMALLEST + 3 * GAP)));
    let width = SMALLEST;
    for (let n = 1; n <= count; n++) {
      const fitting = Math.floor(Math.min(across(n), down(Math.ceil(count / n)), LARGEST));
      if (fitting >= width) [columns, width] = [n, fitting];
    }
    area.style.gridTemplateColumns = `repeat(${columns}, ${width}px)`;
    if (area.scrollHeight <= area.clientHeight) return;
  }
}
