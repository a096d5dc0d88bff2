// One loop runs the page: a panel updates the address, the address gives a scene, and every panel draws the scene.
import { showCharts } from "charts.js";
import { drawDetail } from "detail.js";
import { byId } from "dom.js";
import { drawFilters } from "filters.js";
import { drawGroups } from "groups.js";
import { drawHistogram } from "histogram.js";
import { drawLayers } from "layers.js";
import { drawLegend } from "legend.js";
import { drawList } from "list.js";
import { drawMaps } from "maps.js";
import { sceneOf } from "scene.js";
import { read, watch } from "state.js";

const PANELS = [drawLayers, drawFilters, drawHistogram, drawGroups, drawLegend, drawMaps, drawList, drawDetail];

watch((state) => {
  const scene = sceneOf(state);
  for (const draw of PANELS) draw(scene);
});
await showCharts();
if (read().id !== null) byId("detail").scrollIntoView();
document.querySelector("main").removeAttribute("aria-busy");
