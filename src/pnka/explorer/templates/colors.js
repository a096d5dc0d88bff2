// Colors are 0xRRGGBBAA, as in Bokeh's palettes.
import { count } from "data.js";
import { memoized } from "dom.js";

export const [INK, SOFT, BLUE, RED] = ["#1d2329", "#5b6670", "#0072b2", "#b34700"];
export const UNSELECTED = 0xdfe3e7ff;
const NO_VALUE = 0x9aa3abff;
const RAMP = Bokeh.Palettes.Viridis256.slice(0, 224); // its yellow end is too faint on white
const DISTINCT = [0, 1].flatMap((shade) => Bokeh.Palettes.Category20_20.filter((_, place) => place % 2 === shade));

export const css = (color) => `#${(color >>> 0).toString(16).padStart(8, "0")}`;

/** Dark at 0 and light at 1. */
export function ramp(fraction) {
  if (Number.isNaN(fraction)) return NO_VALUE;
  return RAMP[Math.round((RAMP.length - 1) * Math.min(1, Math.max(0, fraction)))];
}

/** A function from a score to its color. The ramp leaves out the extremes, which would wash out the rest. */
export function scoreColors({ axis, colorLimits, alike }) {
  const [low, high] = colorLimits.map((score) => axis.position(score));
  const span = Math.max(high - low, (axis.high - axis.low) / 10);
  return (score) => ramp(alike ? score : 1 - (high - axis.position(score)) / span);
}

/** A color for each of the column's levels, the same in every layer. With too many, the largest groups get them. */
export const groupColors = memoized((members) => {
  const sizes = new Uint32Array(members.levels.length);
  for (const code of members.codes) sizes[code]++;
  const named = [...sizes.keys()].filter((code) => members.levels[code] !== "");
  const largest = named.sort((a, b) => sizes[b] - sizes[a]).slice(0, DISTINCT.length);
  const colors = members.levels.map(() => NO_VALUE);
  largest.sort((a, b) => a - b).forEach((code, place) => (colors[code] = DISTINCT[place]));
  return { colors, colored: largest, uncolored: members.levels.length - largest.length, other: NO_VALUE };
});

export const pointColors = memoized((view, coloredBy) => {
  const colors = new Uint32Array(count);
  if (coloredBy) {
    const ofGroup = groupColors(coloredBy.members).colors;
    return colors.map((_, row) => ofGroup[coloredBy.members.codes[row]]);
  }
  const colorOf = scoreColors(view);
  return colors.map((_, row) => colorOf(view.scores.values[row]));
});
