// The charts of many measured results.
import { chart } from "./chart.mjs";
import { card, choice, code, colour, element, faint, grouped, legend } from "./dom.mjs";
import {
  METRICS,
  byTime,
  deviceOf,
  duration,
  isNumber,
  moment,
  withInterval,
  withUnit,
  writerOf,
} from "./format.mjs";

/** @typedef {import("./format.mjs").Result} Result */

const MOST_SERIES = 6;

/** @type {Record<string, string>} */
const SWEPT = {
  n_depth: "Depth",
  n_prompt: "Prompt tokens",
  n_gen: "Generated tokens",
  n_threads: "Threads",
  n_threads_batch: "Threads for prefill",
  n_ubatch: "Micro-batch",
  n_batch: "Batch",
  n_gpu_layers: "GPU layers",
  n_cpu_moe: "Expert layers on the CPU",
  n_parallel: "Sequences",
  concurrency: "Concurrency",
  rate: "Requests a second",
};

/**
 * Results of the same case but for one setting. The context follows from the lengths.
 * @param {Result[]} results
 * @param {string} [free]
 */
function cases(results, free = "") {
  /** @param {Result} result */
  const facts = (result) => ({
    model: result.model?.name,
    size: result.model?.file_bytes && `${result.model.file_bytes.toLocaleString("en")} bytes`,
    engine: result.engine?.name,
    device: deviceOf(result),
    other: result.imported?.flags,
    ...result.settings,
    n_ctx: null,
    [free]: null,
  });
  const groups = [...grouped(results, (result) => JSON.stringify(facts(result))).values()];
  return groups.map((members) => ({ members, facts: /** @type {Result} */ (facts(members[0])) }));
}

/**
 * The newest cases, each named by its model and by what tells it from the others.
 * @param {ReturnType<typeof cases>} all
 */
function labelled(all) {
  const newest = [...all]
    .sort((a, b) => byTime(b.members[b.members.length - 1], a.members[a.members.length - 1]))
    .slice(0, MOST_SERIES)
    .sort((a, b) => String(a.facts.model).localeCompare(b.facts.model));
  return newest.map(({ members, facts }) => {
    const alike = newest.filter((other) => other.facts.model === facts.model);
    const telling = Object.keys(facts).filter(
      (key) =>
        facts[key] !== null &&
        facts[key] !== undefined &&
        alike.some((other) => other.facts[key] !== facts[key]),
    );
    return {
      members,
      label: [
        facts.model,
        ...telling.map((key) => `${SWEPT[key]?.toLowerCase() ?? key} ${facts[key]}`),
      ].join(", "),
    };
  });
}

/** @param {unknown[]} all */
const moreNote = (all) =>
  all.length > MOST_SERIES && faint(`These are the newest ${MOST_SERIES} of ${all.length} cases.`);

/**
 * @param {Result[]} measured
 * @param {string} metric
 */
export function trendCard(measured, metric) {
  const repeated = cases(measured).filter(({ members }) => members.length > 1);
  const series = labelled(repeated).map(({ members, label }) => ({
    label,
    points: members.map((result) => ({
      x: Date.parse(result.created_at) / 1000,
      ...result[metric],
    })),
  }));
  const x = {
    label: "When",
    time: true,
    write: (/** @type {number} */ seconds) => moment(1000 * seconds),
  };
  return card(
    "Trend, with 95% intervals",
    series.length
      ? [chart(x, { label: withUnit(metric), write: writerOf(metric) }, series), moreNote(repeated)]
      : faint("Run the same ", code("tokdyno bench MODEL"), " more than once to see a trend."),
  );
}

/**
 * @param {Result[]} measured
 * @param {string} metric
 * @param {string | undefined} asked
 * @param {(key: string) => void} onChange
 */
export function sweepCard(measured, metric, asked, onChange) {
  /** @param {string} key */
  const sweepsOf = (key) =>
    cases(
      measured.filter(({ settings }) => isNumber(settings[key]) && settings[key] >= 0),
      key,
    ).filter(({ members }) => new Set(members.map(({ settings }) => settings[key])).size > 1);
  const keys = Object.keys(SWEPT).filter((key) => sweepsOf(key).length > 0);
  const key = keys.find((each) => each === asked) ?? keys[0];
  if (!key) {
    return card(
      "Sweeps",
      faint(
        "Give a flag a list to see a line, as in ",
        code("tokdyno bench MODEL -d 0,2048,4096"),
        ".",
      ),
    );
  }
  const series = labelled(sweepsOf(key)).map(({ members, label }) => {
    const latest = new Map(members.map((result) => [result.settings[key], result]));
    return { label, points: [...latest].map(([x, result]) => ({ x, ...result[metric] })) };
  });
  const values = [...new Set(series.flatMap(({ points }) => points.map(({ x }) => x)))].sort(
    (a, b) => a - b,
  );
  const ticks = values.filter(
    (value, at) =>
      at === 0 || value - values[at - 1] > (values[values.length - 1] - values[0]) / 12,
  );
  return card(
    "Sweeps",
    keys.length > 1 &&
      element(
        "div.controls",
        {},
        choice(
          "Against",
          keys.map((each) => [each, SWEPT[each]]),
          key,
          onChange,
        ),
      ),
    chart(
      { label: SWEPT[key], write: String, ticks },
      { label: withUnit(metric), write: writerOf(metric) },
      series,
    ),
    moreNote(sweepsOf(key)),
  );
}

/** @param {Result[]} benches */
export function coldCard(benches) {
  const modes = ["cold", "warm"];
  /** @type {(members: Result[], mode: string) => Result | undefined} */
  const lastOf = (members, mode) =>
    members.findLast(({ settings, first_infer_ms }) => settings.mode === mode && first_infer_ms) ??
    members.findLast(({ settings }) => settings.mode === mode);
  const both = cases(
    benches.filter(({ load_ms }) => load_ms),
    "mode",
  ).filter(({ members }) => modes.every((mode) => lastOf(members, mode)));
  const bars = labelled(both).map(({ members, label }) => {
    const pair = modes.map((mode) => /** @type {Result} */ (lastOf(members, mode)));
    const longest = Math.max(
      ...pair.map((result) => result.load_ms.value + (result.first_infer_ms?.value ?? 0)),
    );
    return [
      element("p", {}, label),
      pair.map((result, at) => [
        element(
          "span.faint",
          {},
          `${modes[at]}: ${withInterval(result.load_ms, duration)} to load`,
          result.first_infer_ms && `, then ${duration(result.first_infer_ms.value)}`,
        ),
        element(
          "div.bar",
          { ariaHidden: "true" },
          [result.load_ms, result.first_infer_ms].map((figure, part) =>
            element("span", {
              style: `width: ${(100 * (figure?.value ?? 0)) / longest}%; background: ${colour(part)}`,
            }),
          ),
        ),
      ]),
    ];
  });
  return card(
    "Cold against warm",
    bars.length
      ? [
          bars,
          legend([
            [colour(0), METRICS.load_ms],
            [colour(1), METRICS.first_infer_ms],
          ]),
          moreNote(both),
        ]
      : faint(
          "Run ",
          code("tokdyno bench MODEL --mode cold,warm"),
          " to see what a cold start costs.",
        ),
  );
}

/**
 * @param {Result[]} measured
 * @param {string} metric
 */
export function predictedCard(measured, metric) {
  const title = "Predicted against measured";
  const foreseen = measured.filter(({ predicted }) => predicted?.[metric]);
  if (foreseen.length === 0) {
    return card(
      title,
      faint(
        "Run ",
        code("tokdyno predict MODEL"),
        " before ",
        code("tokdyno bench MODEL"),
        ", with the same flags.",
      ),
    );
  }
  const values = foreseen.flatMap((result) => [
    result[metric].value,
    result.predicted[metric].value,
  ]);
  const equal = [Math.min(...values) / 1.2, Math.max(...values) * 1.2].map((x) => ({
    x,
    value: x,
  }));
  const models = [...grouped(foreseen, ({ model }) => String(model?.name))];
  const series = models
    .slice(-MOST_SERIES)
    .sort(([a], [b]) => a.localeCompare(b))
    .map(([label, members]) => ({
      label,
      style: /** @type {const} */ ("dots"),
      points: members.map((result) => ({ x: result[metric].value, ...result.predicted[metric] })),
    }));
  const axis = { write: writerOf(metric), log: equal[1].x > 20 * equal[0].x };
  return card(
    title,
    chart({ ...axis, label: `${withUnit(metric)}, measured` }, { ...axis, label: "Predicted" }, [
      ...series,
      { label: "Equal", style: "guide", points: equal },
    ]),
    moreNote(models),
  );
}
