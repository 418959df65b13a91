// A login leads back to the bare address. So the project that a link names, such as a study's link
// for its readers, is left where a new tab looks for it.
import { setCookie } from "./tab.js";

export function mount() {
  const project = new URLSearchParams(location.search).get("project");
  if (project) setCookie("ecbm_project", project);
}
