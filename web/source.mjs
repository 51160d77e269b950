// Where the page's data and state come from: the API or a report's own results, and the address.

/**
 * @typedef {import("./format.mjs").Result} Result
 * @typedef {Record<string, string>} State
 *
 * @typedef {object} Screen What a view draws into. Its signal ends when the state changes.
 * @property {State} state
 * @property {(changes: State) => void} change
 * @property {(...controls: import("./dom.mjs").Child[]) => void} controls
 * @property {(...cards: import("./dom.mjs").Child[]) => void} show
 * @property {AbortSignal} signal
 */

const POLL_MS = 250;

/** @type {{results: Result[], matching: number} | null} */
export const REPORT = JSON.parse(document.getElementById("results")?.textContent ?? "null");

/** @param {Record<string, string | number>} values */
const queryOf = (values) =>
  new URLSearchParams(
    Object.entries(values)
      .filter(([, value]) => value !== "")
      .map(([key, value]) => [key, String(value)]),
  );

/** @returns {State} */
export const readState = () =>
  Object.fromEntries(new URLSearchParams(location.hash.slice(1) || location.search));

/** @param {State} state */
export const addressOf = (state) => `#${queryOf(state)}`;

/**
 * With `onProgress`, it asks again until the rehearsal is done.
 * @param {string} route
 * @param {Record<string, string | number>} parameters
 * @param {AbortSignal} signal
 * @param {(progress: Result) => void} [onProgress]
 * @returns {Promise<Result>}
 */
export async function ask(route, parameters, signal, onProgress) {
  for (;;) {
    const reply = await fetch(`api/${route}?${queryOf(parameters)}`, {
      method: onProgress ? "POST" : "GET",
      signal,
    }).catch(() => {
      throw new Error("tokdyno does not answer; start it again with tokdyno serve");
    });
    const body = await reply.json();
    if (!reply.ok) {
      throw new Error(body.error.message);
    }
    if (reply.status !== 202) {
      return body;
    }
    onProgress?.(body);
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}
