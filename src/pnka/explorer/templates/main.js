// One loop runs the page: a panel updates the address, the address gives a scene, and every panel draws the scene.
import { drawAxes } from "axes.js";
import { showCharts } from "charts.js";
import { drawDetail } from "detail.js";
import { byId } from "dom.js";
import { drawFilters } from "filters.js";
import { drawGroups } from "groups.js";
import { drawHistogram } from "histogram.js";
import { drawLegend } from "legend.js";
import { drawList } from "list.js";
import { drawMaps } from "maps.js";
import { drawOverview } from "overview.js";
import { sceneOf } from "scene.js";
import { read, watch } from "state.js";

const PANELS = [drawOverview, drawFilters, drawHistogram, drawGroups, drawLegend, drawMaps, drawAxes, drawList, drawDetail];

function draw(state) {
  const scene = sceneOf(state);
  for (const drawPanel of PANELS) drawPanel(scene);
}

function showLinkedPoint({ id }) {
  if (id !== null) byId("detail").scrollIntoView();
}

watch(draw, showLinkedPoint);
await showCharts();
showLinkedPoint(read()); // again, now that the charts have their heights
document.querySelector("main").removeAttribute("aria-busy");
