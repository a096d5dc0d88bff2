// What all of the Bokeh charts share.
import { SOFT } from "colors.js";

export const field = (name) => ({ field: name });
export const source = (...names) =>
  new Bokeh.ColumnDataSource({ data: Object.fromEntries(names.map((name) => [name, []])) });
export const range = (start, end) => new Bokeh.Range1d({ start, end });

/** A bare figure that fills its container. */
export function figure(options) {
  const made = Bokeh.Plotting.figure({
    tools: [],
    toolbar_location: null,
    sizing_mode: "stretch_both",
    outline_line_color: null,
    context_menu: null,
    lod_threshold: null,
    ...options,
  });
  made.xgrid.visible = false;
  made.ygrid.grid_line_color = "#eef1f3";
  for (const axis of [...made.xaxes, ...made.yaxes]) {
    axis.setv({
      axis_line_color: null,
      minor_tick_line_color: null,
      major_tick_line_color: "#b9c2c9",
      major_tick_in: 0,
      major_tick_out: 4,
      major_label_text_color: SOFT,
      major_label_text_font: "system-ui, sans-serif",
    });
  }
  return made;
}

/** Ticks at the positions in `labels`, a list of [position, text]. Bokeh would read plain strings as TeX. */
export function setTicks(axis, labels) {
  axis.setv({
    ticker: new Bokeh.FixedTicker({ ticks: labels.map(([position]) => position) }),
    major_label_overrides: new Map(labels.map(([position, text]) => [position, new Bokeh.PlainText({ text })])),
  });
}

export const on = (plot, event, action) => plot.on_event(event, { execute: action });

/** A finger that drags over a chart means to scroll the page, so the tool waits for a mouse or to be picked. */
export function dragWithMouse(plot, tool, container) {
  plot.toolbar.active_drag = null;
  container.addEventListener("pointerenter", ({ pointerType }) => {
    if (pointerType !== "touch" && !plot.toolbar.gestures.pan.active) tool.active = true;
  });
}

const containers = new Map();

export const mount = (plot, container) => containers.set(plot, container);

/** Render the mounted charts. They are one Bokeh document, which lets them share ranges. */
export async function showCharts() {
  const charts = new Bokeh.Document({ roots: [...containers.keys()] });
  const idle = new Promise((resolve) => charts.idle.connect(resolve));
  await Bokeh.embed.add_document_standalone(charts, document.body, [...containers.values()]);
  await idle;
}
