// Colors are 0xRRGGBBAA, as in Bokeh's palettes. None is red, which is kept for what stands out.
import { count } from "data.js";
import { memoized } from "dom.js";

export const [INK, SOFT, BLUE, GREEN] = ["#1d2329", "#5b6670", "#0072b2", "#009e73"];
export const UNSELECTED = 0xdfe3e7ff;
export const NO_VALUE = 0x9aa3abff;
const RAMP = Bokeh.Palettes.Viridis256.slice(0, 224); // its yellow end is too faint on white
const [LOW_END, MIDDLE, HIGH_END] = [0x762a83ff, 0xc9cbc4ff, 0x1b7837ff]; // of an axis, as in panels.css
const REDS = [0xd62728ff, 0xff9896ff];
const DISTINCT = [0, 1]
  .flatMap((shade) => Bokeh.Palettes.Category20_20.filter((_, place) => place % 2 === shade))
  .filter((color) => !REDS.includes(color >>> 0));
const EXTREME = 0.005; // the share of values at each end that a ramp leaves out, since they would wash out the rest

export const css = (color) => `#${(color >>> 0).toString(16).padStart(8, "0")}`;

/** Dark at 0 and light at 1. */
export function ramp(fraction) {
  if (Number.isNaN(fraction)) return NO_VALUE;
  return RAMP[Math.round((RAMP.length - 1) * Math.min(1, Math.max(0, fraction)))];
}

/** Purple at -1, gray at 0 and green at 1. */
function diverging(fraction) {
  if (Number.isNaN(fraction)) return NO_VALUE;
  const [end, weight] = [fraction < 0 ? LOW_END : HIGH_END, Math.min(1, Math.abs(fraction))];
  const channel = (shift) => (weight * ((end >>> shift) & 255) + (1 - weight) * ((MIDDLE >>> shift) & 255)) << shift;
  return (channel(24) | channel(16) | channel(8) | 255) >>> 0;
}

/** A function from a score to its color. */
export function scoreColors({ scale, colorLimits, alike }) {
  const [low, high] = colorLimits.map((score) => scale.position(score));
  const span = Math.max(high - low, (scale.high - scale.low) / 10);
  return (score) => ramp(alike ? score : 1 - (high - scale.position(score)) / span);
}

/**
 * The ways to color a view's points, the default first. Each has a `name`, a `column`, and `prepare`, which gives
 * `colorOf(row)` and the makings of a legend: `ends` and `colorAt(fraction)` for numbers, or `keys` for groups.
 */
export const coloringsOf = memoized((view) => {
  const coloring = (column, prepare) => ({ name: column.name, column, prepare: memoized(prepare) });
  const ofNumbers = [...new Set([view.rankedBy, view.scores])].map((column) =>
    coloring(column, () => (column === view.scores ? byScore(view) : byExcess(column))));
  return [
    ...ofNumbers,
    ...view.axes.map(({ column }) => coloring(column, () => byAxis(column))),
    ...view.breakdowns.map(({ column }) => ({ ...coloring(column, () => byGroup(column)), isOfGroups: true })),
  ];
});

function byScore(view) {
  const { scale, colorLimits, scores } = view;
  const [[low, high], colorOf] = [colorLimits.map((score) => scale.position(score)), scoreColors(view)];
  return {
    colorOf: (row) => colorOf(scores.values[row]),
    colorAt: (fraction) => colorOf(scale.score(low + fraction * (high - low))),
    ends: colorLimits.map((score) => score.toFixed(scale.digits - 1)),
  };
}

/** As with scores, dark is what changed most. */
function byExcess(column) {
  const [most, least] = [column.quantile(1 - EXTREME), column.quantile(EXTREME)];
  return {
    colorOf: (row) => ramp((most - column.values[row]) / (most - least || 1)),
    colorAt: ramp,
    ends: [most, least].map((excess) => excess.toFixed(2)),
  };
}

function byAxis(column) {
  const reach = Math.max(-column.quantile(EXTREME), column.quantile(1 - EXTREME)) || 1;
  return {
    colorOf: (row) => diverging(column.values[row] / reach),
    colorAt: (fraction) => diverging(2 * fraction - 1),
    ends: ["low end", "high end"],
  };
}

/** A color for each group, the same in every layer. With too many, the largest groups get them. */
function byGroup({ levels, codes }) {
  const sizes = new Uint32Array(levels.length);
  for (const code of codes) sizes[code]++;
  const named = [...sizes.keys()].filter((code) => levels[code] !== "");
  const largest = named.sort((a, b) => sizes[b] - sizes[a]).slice(0, DISTINCT.length).sort((a, b) => a - b);
  const colors = levels.map(() => NO_VALUE);
  largest.forEach((code, place) => (colors[code] = DISTINCT[place]));
  const keys = largest.map((code) => [levels[code], colors[code]]);
  if (largest.length < levels.length) keys.push(["others", NO_VALUE]);
  return { colorOf: (row) => colors[codes[row]], keys };
}

export const pointColors = memoized((coloring) => {
  const { colorOf } = coloring.prepare();
  return new Uint32Array(count).map((_, row) => colorOf(row));
});
