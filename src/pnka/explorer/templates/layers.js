// With several layers: all of them at a glance, and the chosen point's score in each.
import { BLUE, INK, RED, SOFT } from "colors.js";
import { curve } from "curve.js";
import { count, ids, layers, score, views } from "data.js";
import { byId, memoized } from "dom.js";
import { heatMap } from "heatmap.js";
import { update } from "state.js";

const MEASURES = ["cka", "mean", "chance"];

let scene;

export function drawLayers(current) {
  if (!layers) return;
  const { view, chosen } = (scene = current);
  [...byId("summary").children].forEach((summary, index) => (summary.hidden = index !== view.index));
  byId("layer").value = view.index;
  byId("depth").hidden = chosen === null;
  draw(views.map(({ scores }) => scores.values[chosen] ?? NaN));
}

/** The chosen point stays chosen, though it may no longer be the first. */
const choose = (layer) => update({ layer, id: scene.chosen === null ? null : ids.exact(scene.chosen), page: null });

const across = (measure) => views.map((view) => view[measure]);

function asGrid() {
  const [overview, ofPoint] = ["overview", "across"].map((id) => heatMap(byId(id), choose));
  byId("measure").addEventListener("change", ({ target }) => update({ measure: target.value }));
  return (scores) => {
    const { state, view } = scene;
    byId("measure").value = MEASURES.includes(state.measure) ? state.measure : MEASURES[0];
    overview(across(byId("measure").value), view.index);
    ofPoint(scores, view.index);
  };
}

function asCurve() {
  const mean = { label: `mean ${score.title}`, color: BLUE };
  const others = [
    { label: "CKA", color: INK },
    { label: "chance level", color: SOFT, dash: "dashed", mayBeCut: true },
    { label: "mean of the selection", color: "#009e73" },
  ];
  const overview = curve(byId("overview"), [mean, ...others], choose);
  const ofPoint = curve(byId("across"), [{ label: "this point", color: RED }, mean], choose);
  const ofSelection = memoized((rows) => views.map(({ scores }) => (rows.length < count ? scores.meanOf(rows) : NaN)));
  return (scores) => {
    const { rows, view } = scene;
    overview([across("mean"), across("cka"), across("chance"), ofSelection(rows)], view.index);
    ofPoint([scores, across("mean")], view.index);
  };
}

function setUp() {
  const label = ({ layers: [a, b], cautioned }) => (a === b ? a : `${a} against ${b}`) + (cautioned ? " ⚠" : "");
  byId("layer").append(...views.map((view) => new Option(label(view), view.index)));
  byId("layer").addEventListener("change", ({ target }) => choose(Number(target.value)));
  return layers.cells ? asGrid() : asCurve();
}

const draw = layers && setUp();
