// One stored profile: its phases, layers, roofline and findings.
import { chart } from "./chart.mjs";
import { bar, card, choice, code, element, faint, grouped, note, table, wideCard } from "./dom.mjs";
import {
  deviceOf,
  duration,
  engineOf,
  isNumber,
  moment,
  percent,
  rounded,
  spaced,
} from "./format.mjs";
import { REPORT, ask } from "./source.mjs";

/** @typedef {import("./format.mjs").Result} Result */

const MOST_OPERATIONS = 6;

/** @param {Result[]} parts */
const totalMs = (parts) => parts.reduce((sum, { duration_ms }) => sum + (duration_ms ?? 0), 0);

/** @param {Result} profile */
function timelineCard({ phases, total_ms, trace_overhead }) {
  const rows = phases.map((/** @type {Result} */ each) => [
    each.phase,
    duration(each.duration_ms),
    percent(each.duration_ms / totalMs(phases)),
    each.bound ? rounded(each.tok_s) : "",
    each.bound && `${each.bound}, at ${percent(each.ceiling_share)}`,
  ]);
  return card(
    `A request of ${duration(total_ms)}`,
    bar(
      phases.map((/** @type {Result} */ each) => ({
        label: each.phase,
        amount: each.duration_ms ?? 0,
      })),
      totalMs(phases),
    ),
    table(["Phase", "#Time", "#Share", "#tok/s", "Bound by"], rows),
    faint(
      `The last three take turns for each token. These times are untraced; tracing added ${percent(trace_overhead)}.`,
    ),
  );
}

/** @param {Result} profile */
const findingsCard = ({ findings }) =>
  card(
    "Findings",
    findings.length
      ? findings.map((/** @type {Result} */ { message, remedy }) => [
          element("p", {}, message),
          faint(remedy),
        ])
      : faint("Nothing stands out."),
  );

/**
 * @param {Result[]} cells
 * @param {string} phase
 */
function heatCard(cells, phase) {
  const inLayers = cells.filter(({ layer }) => isNumber(layer));
  const layers = [...new Set(inLayers.map(({ layer }) => layer))].sort((a, b) => a - b);
  const hottest = inLayers.reduce((most, { duration_ms }) => Math.max(most, duration_ms ?? 0), 0);
  const roles = [...grouped(inLayers, ({ role }) => spaced(role))].map(([role, own]) => ({
    role,
    times: layers.map((layer) => own.find((cell) => cell.layer === layer)?.duration_ms),
  }));
  const rows = roles.map(({ role, times }) => [
    element("span", {}, role),
    times.map((ms, at) =>
      element("i", {
        title: `Layer ${layers[at]}, ${role}: ${duration(ms)}`,
        style: `background: color-mix(in srgb, var(--series-1) ${Math.round((100 * (ms ?? 0)) / hottest)}%, var(--page))`,
      }),
    ),
  ]);
  const axis = [
    element("span.faint", {}, "layer"),
    layers.map((layer, at) =>
      element("small", {}, at % Math.ceil(layers.length / 8) === 0 && String(layer)),
    ),
  ];
  const outside = cells
    .filter(({ layer }) => !isNumber(layer))
    .map(({ role, duration_ms }) => `${spaced(role)} ${duration(duration_ms)}`);
  return card(
    `Time by layer and role, in ${phase}`,
    element(
      "div.heat",
      {
        role: "img",
        ariaLabel: "Heat map of time by layer and role",
        style: `grid-template-columns: auto repeat(${layers.length}, minmax(0, 1fr))`,
      },
      rows,
      axis,
    ),
    faint(
      `The strongest colour is ${duration(hottest)}.`,
      outside.length > 0 && ` Outside the layers: ${outside.join(", ")}.`,
    ),
    element(
      "details",
      {},
      element("summary", {}, "The numbers"),
      table(
        ["#Layer", ...roles.map(({ role }) => `#${role}`)],
        layers.map((layer, at) => [layer, ...roles.map(({ times }) => duration(times[at]))]),
      ),
    ),
  );
}

/**
 * @param {Result[]} operations
 * @param {Result[]} ceilings
 * @param {string} phase
 */
function rooflineCard(operations, ceilings, phase) {
  const largest = operations
    .filter(({ flops, bytes }) => flops > 0 && bytes > 0)
    .slice(0, MOST_OPERATIONS);
  const dots = largest.map(({ op, type, share, flops, bytes, gflop_s }) => ({
    label: `${op} ${type ?? ""}, ${percent(share)} of the time`,
    style: /** @type {const} */ ("dots"),
    points: [{ x: flops / bytes, value: gflop_s }],
  }));
  const intensities = dots.map(({ points }) => points[0].x);
  const roofs = ceilings.flatMap(({ device, read_gb_s, fp32_gflop_s, int8_gop_s }) =>
    Object.entries({ floats: fp32_gflop_s, "8-bit integers": int8_gop_s })
      .filter(([, peak]) => peak > 0 && read_gb_s > 0)
      .map(([kind, peak]) => {
        const corners = [
          Math.min(1, ...intensities),
          peak / read_gb_s,
          Math.max(200, (2 * peak) / read_gb_s, ...intensities),
        ];
        return {
          label: `${device}: ${rounded(read_gb_s)} GB/s, and ${rounded(peak)} billion operations a second on ${kind}`,
          style: /** @type {const} */ ("guide"),
          points: corners.map((x) => ({ x, value: Math.min(peak, x * read_gb_s) })),
        };
      }),
  );
  return card(
    `Roofline of ${phase}`,
    chart(
      { label: "FLOPs for each byte", write: rounded, log: true },
      { label: "GFLOP/s", write: rounded, log: true },
      [...dots, ...roofs],
    ),
    faint(
      "Under the slope, memory is the limit, and under the flat part, arithmetic. Data that stays in a cache can lie above.",
    ),
  );
}

/** @param {import("./source.mjs").Screen} screen */
export async function showProfile({ state, change, controls, show, signal }) {
  const stored = /** @type {Result[]} */ (
    (REPORT ?? (await ask("history", { kind: "profile" }, signal))).results
  );
  const profiles = stored.filter(({ kind, total_ms }) => kind === "profile" && total_ms).reverse();
  const listed = profiles.find(({ id }) => String(id) === state.id) ?? profiles[0];
  if (!listed) {
    controls();
    show(note("There is no profile yet. Run ", code("tokdyno profile MODEL"), "."));
    return;
  }
  const profile = {
    phases: [],
    by_op: [],
    by_layer_and_role: [],
    ceilings: [],
    findings: [],
    ...(REPORT ? listed : (await ask(`results/${listed.id}`, {}, signal)).results[0]),
  };
  /** @type {(parts: Result[], phase: string) => Result[]} */
  const partsOf = (parts, phase) => parts.filter((part) => part.phase === phase);
  const phases = ["decode", "prefill"].filter((each) => partsOf(profile.by_op, each).length > 0);
  const phase = phases.find((each) => each === state.phase) ?? phases[0];
  controls(
    choice(
      "Profile",
      profiles.map(({ id, model, created_at }) => [
        String(id),
        `${id}: ${model?.name}, ${moment(created_at)}`,
      ]),
      String(listed.id),
      (id) => change({ id }),
    ),
    phase &&
      choice(
        "Phase",
        phases.map((each) => [each, each]),
        phase,
        (next) => change({ phase: next }),
      ),
  );
  show(
    state.id &&
      state.id !== String(listed.id) &&
      note(`There is no profile ${state.id} among the latest, so this is the newest.`),
    wideCard(
      profile.model?.name,
      faint([deviceOf(profile), engineOf(profile), profile.flags].join(" · ")),
      profile.warnings.map((/** @type {Result} */ { message }) => faint(message)),
    ),
    timelineCard(profile),
    findingsCard(profile),
    phase && [
      heatCard(partsOf(profile.by_layer_and_role, phase), phase),
      rooflineCard(partsOf(profile.by_op, phase), profile.ceilings, phase),
    ],
  );
}
