// With several layers or models: all of them at a glance, and the chosen point's score in each.
import { BLUE, GREEN, INK, SOFT } from "colors.js";
import { curve } from "curve.js";
import { count, ids, overview, views } from "data.js";
import { byId, keepInPlace, memoized } from "dom.js";
import { heatMap } from "heatmap.js";
import { relist, update } from "state.js";

const LINES = [{ color: BLUE }, { color: INK }, { color: SOFT, dash: "dashed", mayBeCut: true }]; // by measure

let scene;

export function drawOverview(current) {
  if (!overview) return;
  const { view, chosen } = (scene = current);
  showOnly(view);
  byId("depth").hidden = chosen === null;
  draw((index) => views[index]?.scores.values[chosen] ?? NaN);
}

/** Hide what the page says of the other views, and of columns that this one lacks. */
const showOnly = memoized((view) => {
  byId("view").value = view.index;
  for (const part of document.querySelectorAll("[data-view]")) part.hidden = Number(part.dataset.view) !== view.index;
  for (const part of document.querySelectorAll("[data-column]")) part.hidden = !view.named(part.dataset.column);
});

/** The chosen point stays chosen, though it may no longer be the first, and the list follows it. */
function followPoint(view) {
  update({ view, id: scene.chosen === null ? null : ids.exact(scene.chosen), page: null });
}

/** One opens a layer to see what became of a point, and a model to see its own ranking. */
const open = (view) => (overview.noun === "layer" ? followPoint(view) : relist({ view }));

/** Each view has a text of its own length above the point's grid, which must not jump under the finger. */
const openFromPoint = (view) => keepInPlace(byId("across"), () => followPoint(view));

function extent(values) {
  const known = values.filter(Number.isFinite);
  return [Math.min(...known), Math.max(...known)];
}

function asGrid() {
  const { cells, columns, measures, scored_columns: scoredColumns } = overview;
  const ofAll = heatMap(byId("means"), columns.length, open);
  const ofPoint = heatMap(byId("across"), scoredColumns, openFromPoint);
  const forEveryPoint = extent(views.flatMap(({ colorLimits }) => colorLimits)); // so that a color has one meaning
  byId("measure")?.addEventListener("change", ({ target }) => update({ measure: target.value }));
  return (scoreIn) => {
    const { state, view } = scene;
    const { name, values } = measures.find((measure) => measure.name === state.measure) ?? measures[0];
    if (byId("measure")) byId("measure").value = name;
    ofAll(values, extent(values.flat()), view.index);
    ofPoint(cells.map((line) => line.map(scoreIn)), forEveryPoint, view.index);
  };
}

function asCurve() {
  const { cells, measures } = overview;
  const lines = measures.map(({ name }, place) => ({ label: name, ...LINES[place] }));
  const means = measures.map(({ values }) => values.map((value) => value ?? NaN));
  const selection = { label: "mean of the selection", color: GREEN };
  const ofAll = curve(byId("means"), [...lines, selection], (step) => open(cells[step]));
  const ofPoint = curve(byId("across"), [{ label: "this point", color: INK }, lines[0]], (step) => openFromPoint(cells[step]));
  const meansOf = memoized((rows) => cells.map((view) => (rows.length < count ? views[view].scores.meanOf(rows) : NaN)));
  return (scoreIn) => {
    const step = cells.indexOf(scene.view.index);
    ofAll([...means, meansOf(scene.rows)], step);
    ofPoint([cells.map(scoreIn), means[0]], step);
  };
}

function setUp() {
  byId("view").append(...views.map(({ title, cautioned, index }) => new Option(title + (cautioned ? " ⚠" : ""), index)));
  byId("view").addEventListener("change", ({ target }) => open(Number(target.value)));
  return overview.steps ? asCurve() : asGrid();
}

const draw = overview && setUp();
