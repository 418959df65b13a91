// The Review panel with Streamlit's reruns in place of our routes. See bare_page.py.

/**
 * @typedef {object} Data
 * @property {string} base
 * @property {Record<string, unknown> | null} recorded the other routes' answers, on the first run
 * @property {unknown} reply to the last click
 * @property {number} clicks
 */

/** @type {(reply: Response) => void} */
let answer = () => {};
let clicks = 0;

/**
 * @param {import("../assets/web/streamlit.js").ComponentArguments<Data & { expects: string, canDownload: boolean }>
 *   & { setStateValue(name: string, value: unknown): void }} args
 */
export default async function (args) {
  const { data, setStateValue } = args;
  const { recorded } = data;
  if (!recorded) return data.clicks === clicks && answer(Response.json(data.reply));
  const realFetch = window.fetch;
  window.fetch = async (url, options) => {
    const route = String(url).replace(`${data.base}/`, "");
    if (route === "pictures") {
      const parts = new FormData();
      parts.append("200", await (await realFetch(String(recorded.picture))).blob());
      return new Response(parts);
    }
    if (route in recorded) return Response.json(recorded[route]);
    if (route !== "actions") return realFetch(url, options);
    setStateValue("click", { number: ++clicks, body: options?.body });
    return new Promise((resolve) => {
      answer = resolve;
    });
  };
  const script = new URL(`${data.base}/web/review/review-panel.js`, location.href);
  (await import(script.href)).mount(args);
}
