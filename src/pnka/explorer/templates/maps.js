// A map of each model. They share their zoom, their selection and the point under the cursor.
import { card, modelName } from "cards.js";
import { dragWithMouse, field, figure, mount, on, range, source } from "charts.js";
import { BLUE, INK, pointColors } from "colors.js";
import { count, spaces } from "data.js";
import { byId, memoized } from "dom.js";
import { rasterized } from "raster.js";
import { choose, relist } from "state.js";

const { ndarray } = Bokeh.require("core/util/ndarray");
const MAX_CORNERS = 40; // of a region, which has to fit in the address
const REACH = 12; // pixels from the cursor to a point
const [xRange, yRange] = [range(-0.04, 1.04), range(-0.04, 1.04)];
const xy = { x: field("x"), y: field("y") };

let scene;

class PointMap {
  image = source("image", "x", "y", "dw", "dh");
  outline = source("x", "y");
  links = source("xs", "ys");
  chosen = source("x", "y");
  hovered = source("x", "y");

  constructor(container, side) {
    Object.assign(this, { container, side, plot: this.#plot(container) });
    on(this.plot, "selectiongeometry", ({ geometry }) => this.#select(geometry));
    on(this.plot, "tap", (event) => this.#choose(event));
    on(this.plot, "mousemove", (event) => hover(this.#rowAt(event), this, event));
    on(this.plot, "mouseleave", () => hover(null));
    const { inner_width, inner_height } = this.plot.properties;
    for (const changing of [xRange, yRange, inner_width, inner_height]) {
      changing.change.connect(() => requestAnimationFrame(() => this.#paint()));
    }
    mount(this.plot, container.querySelector(".map"));
  }

  #plot(container) {
    const lasso = new Bokeh.LassoSelectTool({ renderers: [], continuous: false });
    const wheel = new Bokeh.WheelZoomTool({ modifiers: { ctrl: true }, visible: false });
    const zooms = [new Bokeh.ZoomInTool({ factor: 0.4 }), new Bokeh.ZoomOutTool({ factor: 0.4 })];
    const plot = figure({
      x_range: xRange,
      y_range: yRange,
      x_axis_type: null,
      y_axis_type: null,
      min_border: 1,
      outline_line_color: "#dde2e6",
      toolbar_location: "below",
      tools: [lasso, "pan", wheel, ...zooms, "reset"],
    });
    plot.toolbar.setv({ logo: null, active_scroll: wheel });
    dragWithMouse(plot, lasso, container);
    plot.image_rgba({ ...xy, image: field("image"), dw: field("dw"), dh: field("dh"), source: this.image });
    plot.patch({ ...xy, source: this.outline, fill_color: null, line_color: BLUE, line_dash: "dashed" });
    plot.multi_line({ xs: field("xs"), ys: field("ys"), source: this.links, line_color: INK, line_alpha: 0.8 });
    plot.scatter({ ...xy, source: this.chosen, size: 11, fill_color: "white", line_color: INK, line_width: 3 });
    plot.scatter({ ...xy, source: this.hovered, size: 13, fill_color: null, line_color: INK, line_width: 2 });
    return plot;
  }

  get space() {
    return scene.view.spaces[this.side];
  }

  placesOf(...rows) {
    const [{ x, y }, known] = [this.space.positions, rows.filter((row) => row !== null)];
    return { x: known.map((row) => x[row]), y: known.map((row) => y[row]) };
  }

  draw() {
    const { state, view, chosen } = scene;
    const caption = this.container.querySelector("figcaption");
    caption.replaceChildren(...modelName(view.sides[this.side]));
    const { x, y } = spaces[state.region?.space] === this.space ? state.region : { x: [], y: [] };
    this.outline.data = { x, y };
    const links = this.space.neighborsOf(chosen).map(({ other }) => this.placesOf(chosen, other));
    this.links.data = { xs: links.map(({ x }) => x), ys: links.map(({ y }) => y) };
    this.chosen.data = this.placesOf(chosen);
    this.#paint();
  }

  #paint() {
    const { inner_width: width, inner_height: height } = this.plot.properties;
    if (width.is_unset || height.is_unset) return; // not laid out yet
    const { view, coloring, selected } = scene;
    const frame = [xRange.start, xRange.end, yRange.start, yRange.end, width.get_value(), height.get_value()];
    this.#painted(this.space, view, pointColors(coloring), selected, ...frame);
  }

  #painted = memoized((space, view, colors, selected, left, right, bottom, top, width, height) => {
    const area = { left, bottom, width: right - left, height: top - bottom };
    const [across, up] = [width, height].map((side) => Math.max(1, Math.round(side * devicePixelRatio)));
    const radiusFor = (points) => devicePixelRatio * dotRadius(width, points * area.width);
    // A small selection gets larger dots, so that it stands out.
    const radius = { unselected: radiusFor(count), selected: radiusFor(Math.sqrt(count * scene.rows.length)) };
    const points = { positions: space.positions, colors, selected, order: view.rankedBy.sorted(view.highestFirst) };
    const pixels = rasterized(points, area, [across, up], radius);
    const image = ndarray(pixels.buffer, { dtype: "uint32", shape: [up, across] });
    this.image.data = { image: [image], x: [left], y: [bottom], dw: [area.width], dh: [area.height] };
  });

  /** The selected point nearest to the cursor, or else any point, or null if none is within reach. */
  #rowAt(cursor) {
    const { x, y } = this.space.positions;
    const reach = (REACH * (xRange.end - xRange.start)) / this.plot.inner_width;
    let [best, least] = [null, Infinity];
    for (let row = 0; row < count; row++) {
      const squared = (x[row] - cursor.x) ** 2 + (y[row] - cursor.y) ** 2;
      const cost = scene.selected[row] ? squared : squared + reach ** 2;
      if (squared < reach ** 2 && cost < least) [best, least] = [row, cost];
    }
    return best;
  }

  #choose(cursor) {
    const point = this.#rowAt(cursor);
    if (point !== null) choose(point);
  }

  #select(outline) {
    const step = Math.ceil(outline.x.length / MAX_CORNERS);
    const thinned = (values) => [...values].filter((_, place) => place % step === 0).map((value) => +value.toFixed(4));
    const [x, y] = [thinned(outline.x), thinned(outline.y)];
    if (x.length >= 3) relist({ region: { space: spaces.indexOf(this.space), x, y } });
  }
}

/** In pixels: large enough to see, and small enough not to fill the map. */
const dotRadius = (width, points) => Math.min(3.5, Math.max(0.6, (0.27 * width) / Math.sqrt(points)));

function hover(row, map, cursor) {
  for (const each of maps) each.hovered.data = each.placesOf(row);
  const tooltip = byId("tooltip");
  tooltip.hidden = row === null;
  if (row === null) return;
  tooltip.replaceChildren(card(scene.view, row));
  const { offsetLeft, offsetTop } = map.container.querySelector(".map");
  const room = byId("maps").clientWidth - tooltip.offsetWidth;
  const left = Math.min(room, offsetLeft + cursor.sx - tooltip.offsetWidth / 2);
  Object.assign(tooltip.style, { left: `${Math.max(0, left)}px`, top: `${offsetTop + cursor.sy + 18}px` });
}

const maps = [...byId("maps").querySelectorAll("figure")].map((container, side) => new PointMap(container, side));

export function drawMaps(current) {
  scene = current;
  byId("tooltip").hidden = true;
  for (const map of maps) map.draw();
}
