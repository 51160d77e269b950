// Stored results: filters, charts, the list, and two side by side.
import { choice, code, element, faint, note, table, wideCard } from "./dom.mjs";
import {
  METRICS,
  deviceOf,
  duration,
  engineOf,
  isNumber,
  moment,
  percent,
  rounded,
  size,
  spaced,
  withInterval,
  withUnit,
  writerOf,
} from "./format.mjs";
import { REPORT, addressOf, ask } from "./source.mjs";
import { coldCard, predictedCard, sweepCard, trendCard } from "./trends.mjs";

/**
 * @typedef {import("./format.mjs").Result} Result
 * @typedef {import("./source.mjs").Screen} Screen
 * @typedef {import("./dom.mjs").Choice} Choice
 */

/** @type {Record<string, [string, Choice[]]>} */
const FILTERS = {
  kind: [
    "Command",
    ["bench", "predict", "profile", "compare", "tune", "machine"].map((kind) => [kind, kind]),
  ],
  mode: [
    "Mode",
    [
      ["warm", "warm"],
      ["cold", "cold"],
    ],
  ],
  since: [
    "Since",
    [
      ["1d", "a day ago"],
      ["7d", "a week ago"],
      ["30d", "a month ago"],
      ["365d", "a year ago"],
    ],
  ],
};

/** @type {Record<string, string>} */
const SEARCHES = { model: "Model", engine: "Engine", device: "Device" };

/** @param {Result} result */
function remarkOn({ error, speedup, metric, verdict, tier, http, subsequent_infer_ms }) {
  if (error) {
    return element("span.no", {}, spaced(error.type));
  }
  if (speedup) {
    return `${METRICS[metric]?.toLowerCase() ?? "request"} ${speedup.value >= 1 ? "+" : ""}${percent(speedup.value - 1)}${verdict ? `, ${verdict}` : ""}`;
  }
  return (
    tier ??
    (http
      ? `${rounded(http.requests_s)} requests/s`
      : subsequent_infer_ms && `${duration(subsequent_infer_ms.value)} an inference`)
  );
}

/**
 * @param {Result[]} results
 * @param {number} matching
 * @param {number[]} picked
 * @param {Screen["change"]} change
 */
function listCard(results, matching, picked, change) {
  const rows = [...results].reverse().map((result) => {
    const { id, kind } = result;
    const onchange = () =>
      change({
        pick: (picked.includes(id)
          ? picked.filter((other) => other !== id)
          : [...picked, id].slice(-2)
        ).join(),
      });
    return [
      element(
        "label",
        {},
        id,
        " ",
        element("input", {
          type: "checkbox",
          name: `pick ${id}`,
          ariaLabel: `Pick result ${id}`,
          checked: picked.includes(id),
          onchange,
        }),
      ),
      kind === "profile" ? element("a", { href: addressOf({ view: "profile", id }) }, kind) : kind,
      [result.model?.name, element("div.faint", {}, result.flags)],
      rounded(result.prefill_tok_s?.value),
      rounded(result.decode_tok_s?.value),
      duration(result.load_ms?.value),
      remarkOn(result),
      moment(result.created_at),
    ];
  });
  return wideCard(
    results.length < matching
      ? `The last ${results.length} of ${matching.toLocaleString("en")} results`
      : "Results",
    faint("Tick two to see them side by side, below."),
    table(
      ["#Id", "Command", "Model", "#Prefill, tok/s", "#Decode, tok/s", "#Load", "Note", "#When"],
      rows,
    ),
  );
}

/** @param {Result[]} pair One or two. */
function sideBySideCard(pair) {
  /** @type {[string, (result: Result) => unknown][]} */
  const facts = [
    ["Command", ({ kind }) => kind],
    ["Model", ({ model }) => model?.name],
    ["Device", deviceOf],
    ["Engine", engineOf],
    ["Build", ({ engine }) => engine?.build],
    ["Flags", ({ flags }) => flags],
  ];
  /** @type {typeof facts} */
  const figures = Object.keys(METRICS).map((metric) => [
    withUnit(metric),
    (result) => result[metric] && withInterval(result[metric], writerOf(metric)),
  ]);
  figures.push(
    [
      "Memory",
      ({ peak_rss_bytes, memory }) =>
        [peak_rss_bytes, memory?.total_bytes].filter(isNumber).map(size)[0],
    ],
    ["Error", ({ error }) => error?.message],
    [
      "Warnings",
      ({ warnings }) => warnings.map((/** @type {Result} */ { message }) => message).join(" "),
    ],
  );
  const rows = [...facts, ...figures].flatMap(([label, read], at) => {
    const texts = pair.map((result) => String(read(result) ?? ""));
    const differs = at < facts.length && new Set(texts).size > 1;
    return texts.some(Boolean)
      ? [
          [
            label,
            ...texts.map((text) => (differs && text ? element("mark", {}, text) : text || "–")),
          ],
        ]
      : [];
  });
  const comparable = pair.length === 2 && pair.every(({ kind }) => kind === "bench");
  return wideCard(
    pair.length === 2 ? "Side by side" : "One result",
    table(["", ...pair.map(({ id }) => `Result ${id}`)], rows),
    comparable &&
      faint(
        "Runs at different times can differ by 10% for no reason. For a verdict: ",
        code(`tokdyno compare ${pair[0].id} ${pair[1].id}`),
      ),
  );
}

/**
 * @param {Record<string, string>} filter
 * @param {Screen["change"]} change
 */
function filterControls(filter, change) {
  const searches = Object.entries(SEARCHES).map(([key, label]) => {
    const input = /** @type {HTMLInputElement} */ (
      element("input", { type: "search", name: label, value: filter[key], placeholder: "any" })
    );
    input.onchange = () => change({ [key]: input.value.trim() });
    return element("label", {}, label, input);
  });
  return [
    searches,
    Object.entries(FILTERS).map(([key, [label, choices]]) =>
      choice(label, [["", "any"], ...choices], filter[key], (value) => change({ [key]: value })),
    ),
  ];
}

/** @param {Screen} screen */
export async function showHistory({ state, change, controls, show, signal }) {
  const filter = Object.fromEntries([
    ...Object.keys(SEARCHES).map((key) => [key, state[key] ?? ""]),
    ...Object.entries(FILTERS).map(([key, [, choices]]) => [
      key,
      choices.find(([value]) => value === state[key])?.[0] ?? "",
    ]),
  ]);
  const { results, matching } = /** @type {NonNullable<typeof REPORT>} */ (
    REPORT ?? (await ask("history", filter, signal))
  );
  const benches = results.filter(({ kind, error }) => kind === "bench" && !error);
  const metrics = Object.keys(METRICS).filter((each) => benches.some((result) => result[each]));
  const metric = metrics.find((each) => each === state.metric) ?? metrics[0];
  controls(
    !REPORT && filterControls(filter, change),
    metric &&
      choice(
        "Chart",
        metrics.map((each) => [each, METRICS[each]]),
        metric,
        (value) => change({ metric: value }),
      ),
  );
  if (results.length === 0) {
    show(
      Object.values(filter).some(Boolean)
        ? note("No result matches. Clear a filter, or run ", code("tokdyno bench MODEL"), ".")
        : note(
            "The history is empty. Run ",
            code("tokdyno bench MODEL"),
            " or ",
            code("tokdyno import FILE"),
            ".",
          ),
    );
    return;
  }
  const pair = (state.pick ?? "")
    .split(",")
    .flatMap((id) => results.filter((result) => String(result.id) === id))
    .slice(-2);
  const measured = benches.filter((result) => result[metric]);
  show(
    metric && [
      trendCard(measured, metric),
      sweepCard(measured, metric, state.against, (against) => change({ against })),
      coldCard(benches),
      predictedCard(measured, metric),
    ],
    listCard(
      results,
      matching,
      pair.map(({ id }) => id),
      change,
    ),
    pair.length > 0 && sideBySideCard(pair),
  );
}
