// All scores in gray and the selected ones in color. Dragging across it, or choosing a bar, sets a range.
import { dragWithMouse, field, figure, mount, on, range, setTicks, source } from "charts.js";
import { BLUE, SOFT, UNSELECTED, css, scoreColors } from "colors.js";
import { byId, counted, memoized } from "dom.js";
import { relist } from "state.js";

const bars = source("left", "right", "all", "selected", "color");
const brush = new Bokeh.BoxSelectTool({ dimensions: "width", renderers: [] });
const band = new Bokeh.BoxAnnotation({ fill_color: BLUE, fill_alpha: 0.1, line_color: BLUE, line_alpha: 0.6 });
const chance = new Bokeh.Span({ dimension: "height", line_color: SOFT, line_dash: "dashed" });
const plot = figure({ x_range: range(0, 1), y_range: range(0, 1), tools: [brush], min_border_right: 20 });
const sides = { left: field("left"), right: field("right"), bottom: 0, source: bars, line_color: "white" };
plot.quad({ ...sides, top: field("all"), fill_color: css(UNSELECTED) });
plot.quad({ ...sides, top: field("selected"), fill_color: field("color") });
plot.ygrid.visible = false;
plot.add_layout(band);
plot.add_layout(chance);

let shown;

export function drawHistogram({ state, view, selected, coloring }) {
  shown = view;
  drawScales(view);
  drawBars(view, selected, coloring.column === view.scores);
  const [left, right] = [state.from, state.to].map((score) => (score === null ? null : view.scale.position(score)));
  const { start, end } = plot.x_range;
  band.setv({ left: left ?? start, right: right ?? end, visible: left !== null || right !== null });
  for (const name of ["from", "to"]) {
    if (typed(name) !== state[name]) byId(name).value = state[name] ?? "";
  }
}

const typed = (name) => (byId(name).value === "" ? null : byId(name).valueAsNumber);

const drawScales = memoized((view) => {
  const { scale, counts } = view;
  const [tallest, margin] = [Math.max(...counts), (scale.high - scale.low) / 100];
  plot.x_range.setv({ start: scale.low - margin, end: scale.high + margin });
  plot.y_range.end = 1.05 * Math.sqrt(tallest);
  setTicks(plot.xaxes[0], scale.ticks(7).map((score) => [scale.position(score), String(score)]));
  const levels = new Set([1 / 16, 0.3, 0.9].map((share) => Number(Math.ceil(share * tallest).toPrecision(1))));
  setTicks(plot.yaxes[0], [...levels].map((level) => [Math.sqrt(level), counted(level)]));
  chance.setv({ location: scale.position(view.chance), visible: !Number.isNaN(view.chance) });
  byId("from").placeholder = scale.format(scale.score(scale.low));
  byId("to").placeholder = scale.format(scale.score(scale.high));
  const place = scale.fraction(view.chance);
  byId("scale").textContent = [
    view.scoreTitle + (scale.logarithmic ? ", stretched near 1." : "."),
    "Counts on a square-root scale.",
    place < 0 ? "Chance is off to the left." : place > 1 ? "Chance is off to the right." : "",
    place >= 0 && place <= 1 ? "Dashed: chance." : "",
  ].join(" ");
});

const drawBars = memoized((view, selected, isColored) => {
  const { scale, counts } = view;
  const inSelection = counts.map(() => 0);
  view.scores.values.forEach((score, row) => {
    if (selected[row] && !Number.isNaN(score)) inSelection[binAt(view, scale.position(score))]++;
  });
  // The few low scores are the point of the page, and a linear scale would hide them.
  const height = (count) => count && Math.max(Math.sqrt(count), 0.03 * plot.y_range.end);
  // While the maps' colors mean something else, the bars do without.
  const colorOf = isColored ? (score) => css(scoreColors(view)(score)) : () => SOFT;
  bars.data = {
    left: counts.map((_, bin) => edge(view, bin)),
    right: counts.map((_, bin) => edge(view, bin + 1)),
    all: counts.map(height),
    selected: inSelection.map(height),
    color: counts.map((_, bin) => colorOf(scale.score(edge(view, bin + 0.5)))),
  };
});

const edge = ({ scale, counts }, bin) => scale.low + (bin / counts.length) * (scale.high - scale.low);

function binAt({ scale, counts }, position) {
  const bin = Math.floor(((position - scale.low) / (scale.high - scale.low)) * counts.length);
  return Math.min(counts.length - 1, Math.max(0, bin));
}

/** A range that reaches an end of the axis is open there. */
function selectBetween(left, right) {
  const { scale, counts } = shown;
  const slack = (scale.high - scale.low) / counts.length / 2;
  const score = (position) => Number(scale.score(position).toFixed(scale.digits + 1));
  relist({ from: left < scale.low + slack ? null : score(left), to: right > scale.high - slack ? null : score(right) });
}

on(plot, "selectiongeometry", ({ geometry }) => selectBetween(geometry.x0, geometry.x1));
on(plot, "tap", ({ x }) => selectBetween(edge(shown, binAt(shown, x)), edge(shown, binAt(shown, x) + 1)));
for (const name of ["from", "to"]) {
  // Not on "change": that comes with the press of the next click, and would redraw what is being clicked.
  byId(name).addEventListener("input", () => relist({ [name]: typed(name) }, `typing ${name}`));
}
dragWithMouse(plot, brush, byId("histogram"));
mount(plot, byId("histogram"));
