// The Count page's one dialog, which asks for the name of a patient, a slide or a class.
import { asked } from "../shared/parts.js";

const UNTICKED = "Tick this if they are the same patient's, or give another name.";

/**
 * Returns the one of `names` that the server would take `name` for, if any.
 * @param {string} name
 * @param {string[]} names
 */
export function spelledAs(name, names) {
  /** @param {string} text */
  const folded = (text) => text.normalize("NFKC").toUpperCase().toLowerCase().replace(/\.+$/, "");
  return names.find((each) => folded(each) === folded(name));
}

/**
 * A name that is `taken` is accepted only with a tick, so that no hasty Enter joins two patients.
 * @param {import("../shared/parts.js").Parts} $
 * @param {string} title
 * @param {string} yes
 * @param {{ start?: string, taken?: string[], offered?: string[], offersFolders?: boolean }} [options]
 * @returns {Promise<{ text: string, isByFolder: boolean }>} with no text, if none was given
 */
export async function askForText($, title, yes, options = {}) {
  const { start = "", taken = [], offered = [], offersFolders = false } = options;
  if ($.dialog("asking").open) return { text: "", isByFolder: false };
  const [input, joins] = [$.input("typed"), $.input("joins")];
  const typed = () => input.value.trim().replace(/\s+/g, " ");
  const drawJoining = () => {
    const name = spelledAs(typed(), taken);
    $("joining").hidden = !name;
    joins.checked = false;
    joins.onchange = () => joins.setCustomValidity(name && !joins.checked ? UNTICKED : "");
    joins.setCustomValidity(name ? UNTICKED : "");
    $("joining-text").textContent = `“${name}” has images already. Count these with those.`;
  };
  $("asking-title").textContent = title;
  $("asking-yes").textContent = yes;
  $("by-folder").hidden = !offersFolders;
  $("known-groups").replaceChildren(...offered.map((name) => new Option(name)));
  input.value = start;
  input.oninput = drawJoining;
  drawJoining();
  const answering = asked($.dialog("asking"));
  input.select();
  const answer = await answering;
  const text = spelledAs(typed(), [...taken, ...offered]) ?? typed();
  return { text: answer === "yes" ? text : "", isByFolder: answer === "folders" };
}
