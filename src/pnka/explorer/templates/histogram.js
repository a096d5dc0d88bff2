// All scores in gray and the selected ones in color. Dragging across it, or choosing a bar, sets a range.
import { dragWithMouse, field, figure, mount, on, range, setTicks, source } from "charts.js";
import { BLUE, RED, UNSELECTED, css, scoreColors } from "colors.js";
import { score as measure } from "data.js";
import { byId, counted, memoized } from "dom.js";
import { relist } from "state.js";

const bars = source("left", "right", "all", "selected", "color");
const brush = new Bokeh.BoxSelectTool({ dimensions: "width", renderers: [] });
const band = new Bokeh.BoxAnnotation({ fill_color: BLUE, fill_alpha: 0.1, line_color: BLUE, line_alpha: 0.6 });
const chance = new Bokeh.Span({ dimension: "height", line_color: RED, line_dash: "dashed" });
const plot = figure({ x_range: range(0, 1), y_range: range(0, 1), tools: [brush], min_border_right: 20 });
const sides = { left: field("left"), right: field("right"), bottom: 0, source: bars, line_color: "white" };
plot.quad({ ...sides, top: field("all"), fill_color: css(UNSELECTED) });
plot.quad({ ...sides, top: field("selected"), fill_color: field("color") });
plot.ygrid.visible = false;
plot.add_layout(band);
plot.add_layout(chance);

let shown;

export function drawHistogram({ state, view, selected }) {
  shown = view;
  drawAxes(view);
  drawBars(view, selected);
  const [left, right] = [state.from, state.to].map((score) => (score === null ? null : view.axis.position(score)));
  const { start, end } = plot.x_range;
  band.setv({ left: left ?? start, right: right ?? end, visible: left !== null || right !== null });
  for (const name of ["from", "to"]) {
    if (typed(name) !== state[name]) byId(name).value = state[name] ?? "";
  }
}

const typed = (name) => (byId(name).value === "" ? null : byId(name).valueAsNumber);

const drawAxes = memoized((view) => {
  const { axis, counts } = view;
  const [tallest, margin] = [Math.max(...counts), (axis.high - axis.low) / 100];
  plot.x_range.setv({ start: axis.low - margin, end: axis.high + margin });
  plot.y_range.end = 1.05 * Math.sqrt(tallest);
  setTicks(plot.xaxes[0], axis.ticks(7).map((score) => [axis.position(score), String(score)]));
  const levels = new Set([1 / 16, 0.3, 0.9].map((share) => Number(Math.ceil(share * tallest).toPrecision(1))));
  setTicks(plot.yaxes[0], [...levels].map((level) => [Math.sqrt(level), counted(level)]));
  chance.setv({ location: axis.position(view.chance), visible: !Number.isNaN(view.chance) });
  byId("from").placeholder = axis.format(axis.score(axis.low));
  byId("to").placeholder = axis.format(axis.score(axis.high));
  const place = axis.fraction(view.chance);
  byId("scale").textContent = [
    measure.title + (axis.logarithmic ? ", stretched near 1." : "."),
    "Counts on a square-root scale.",
    place < 0 ? "Chance is off to the left." : place > 1 ? "Chance is off to the right." : "",
    place >= 0 && place <= 1 ? "Dashed: chance." : "",
  ].join(" ");
});

const drawBars = memoized((view, selected) => {
  const { axis, counts } = view;
  const inSelection = counts.map(() => 0);
  view.scores.values.forEach((score, row) => {
    if (selected[row] && !Number.isNaN(score)) inSelection[binAt(view, axis.position(score))]++;
  });
  // The few low scores are the point of the page, and a linear scale would hide them.
  const height = (count) => count && Math.max(Math.sqrt(count), 0.03 * plot.y_range.end);
  const colorOf = scoreColors(view);
  bars.data = {
    left: counts.map((_, bin) => edge(view, bin)),
    right: counts.map((_, bin) => edge(view, bin + 1)),
    all: counts.map(height),
    selected: inSelection.map(height),
    color: counts.map((_, bin) => css(colorOf(axis.score(edge(view, bin + 0.5))))),
  };
});

const edge = ({ axis, counts }, bin) => axis.low + (bin / counts.length) * (axis.high - axis.low);

function binAt({ axis, counts }, position) {
  const bin = Math.floor(((position - axis.low) / (axis.high - axis.low)) * counts.length);
  return Math.min(counts.length - 1, Math.max(0, bin));
}

/** A range that reaches an end of the axis is open there. */
function selectBetween(left, right) {
  const { axis, counts } = shown;
  const slack = (axis.high - axis.low) / counts.length / 2;
  const score = (position) => Number(axis.score(position).toFixed(axis.digits + 1));
  relist({ from: left < axis.low + slack ? null : score(left), to: right > axis.high - slack ? null : score(right) });
}

on(plot, "selectiongeometry", ({ geometry }) => selectBetween(geometry.x0, geometry.x1));
on(plot, "tap", ({ x }) => selectBetween(edge(shown, binAt(shown, x)), edge(shown, binAt(shown, x) + 1)));
for (const name of ["from", "to"]) {
  // Not on "change": that comes with the press of the next click, and would redraw what is being clicked.
  byId(name).addEventListener("input", () => relist({ [name]: typed(name) }, `typing ${name}`));
}
dragWithMouse(plot, brush, byId("histogram"));
mount(plot, byId("histogram"));
