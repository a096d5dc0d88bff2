// Values over layers or checkpoints. Choosing a place on it opens that one.
import { field, figure, mount, on, range, setTicks, source } from "charts.js";
import { BLUE } from "colors.js";
import { overview } from "data.js";
import { html } from "dom.js";

const [CHARACTER_WIDTH, SLANTED_WIDTH, AXIS_WIDTH] = [7, 20, 50]; // in pixels, roughly
const MAX_LABEL = 22;

/**
 * `series` gives each line's label and color, and whether it `mayBeCut` so as not to flatten the others.
 * Returns a function that draws their values and marks a step, or none for -1.
 */
export function curve(container, series, choose) {
  const { steps } = overview;
  const data = source("x", ...series.keys());
  const marker = new Bokeh.BoxAnnotation({ fill_color: BLUE, fill_alpha: 0.1, line_color: null });
  const plot = figure({ x_range: range(-0.5, steps.length - 0.5), y_range: range(0, 1) });
  plot.yaxes[0].ticker.desired_num_ticks = 4;
  plot.add_layout(marker);
  for (const [place, { color, dash = "solid" }] of [...series.entries()].reverse()) {
    const common = { x: field("x"), y: field(String(place)), source: data, color };
    plot.line({ ...common, line_width: 2, line_dash: dash });
    plot.scatter({ ...common, size: 5 });
  }
  on(plot, "tap", ({ x }) => choose(Math.min(steps.length - 1, Math.max(0, Math.round(x)))));

  const keys = series.map(({ label, color }) =>
    html("span", {}, html("span", { class: "swatch", style: `background: ${color}` }), label));
  const chart = html("div", { class: "curve", role: "img" });
  container.append(chart, html("div", { class: "keys hint" }, ...keys));
  const relabel = () => chart.clientWidth && labelSteps(plot.xaxes[0], steps, chart.clientWidth - AXIS_WIDTH);
  new ResizeObserver(relabel).observe(chart);
  mount(plot, chart);

  return (values, current) => {
    data.data = { x: [...steps.keys()], ...values };
    plot.y_range.setv(extent(values.filter((_, place) => !series[place].mayBeCut).flat()));
    marker.setv({ left: current - 0.5, right: current + 0.5, visible: current >= 0 });
    keys.forEach((key, place) => (key.hidden = !values[place].some((value) => value >= plot.y_range.start)));
    const spoken = steps.map((step, place) => `${step}: ${values[0][place].toFixed(3)}`);
    chart.setAttribute("aria-label", `${series[0].label}. ${spoken.join(", ")}`);
  };
}

function extent(values) {
  const known = values.filter(Number.isFinite);
  const [low, high] = [Math.min(...known), Math.max(...known)];
  const margin = Math.max(0.15 * (high - low), 1e-4);
  return { start: low - margin, end: high + margin };
}

/** Level if they fit, or else slanted and thinned out. */
function labelSteps(axis, steps, width) {
  const labels = steps.map((step) => (step.length > MAX_LABEL ? `…${step.slice(1 - MAX_LABEL)}` : step));
  const room = width / steps.length;
  const fits = labels.every((label) => CHARACTER_WIDTH * label.length < room);
  const every = fits ? 1 : Math.ceil(SLANTED_WIDTH / room);
  axis.major_label_orientation = fits ? "horizontal" : 0.5;
  setTicks(axis, [...labels.entries()].filter(([place]) => place % every === 0));
}
