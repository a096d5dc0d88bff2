// The bar that shows which filters are set and how many points pass them.
import { download } from "csv.js";
import { count, score, spaces, views } from "data.js";
import { byId, counted, html } from "dom.js";
import { toggleGroup } from "groups.js";
import { enterList } from "list.js";
import { NO_FILTERS, relist } from "state.js";

let scene;

export function drawFilters(current) {
  const { state, view, rows } = (scene = current);
  if (byId("search").value !== state.search) byId("search").value = state.search;
  const chips = [
    (state.from ?? state.to) !== null && chip(rangeText(state), () => relist({ from: null, to: null })),
    state.region && chip(regionText(state.region, view), () => relist({ region: null })),
    ...state.group.map(([column, name]) => chip(`${column}: ${name}`, () => toggleGroup(column, name))),
  ].filter(Boolean);
  byId("chips").replaceChildren(...chips);
  const filtered = chips.length > 0 || state.search.trim() !== "";
  byId("count").textContent = filtered ? selectionText(view, rows) : `${counted(count)} points`;
  byId("clear").hidden = !filtered;
  byId("export").disabled = rows.length === 0;
}

function chip(text, remove) {
  const onclick = () => {
    remove();
    byId("filters").focus({ preventScroll: true }); // the chip that had the focus is gone
  };
  return html("button", { onclick, "aria-label": `Remove the filter ${text}` }, `✕ ${text}`);
}

function rangeText({ from, to }) {
  if (from === null) return `${score.title} up to ${to}`;
  return to === null ? `${score.title} from ${from}` : `${score.title} ${from} to ${to}`;
}

function regionText(region, shown) {
  const space = spaces[region.space];
  const view = [shown, ...views].find((each) => each.spaces.includes(space));
  const side = view.spaces.indexOf(space);
  return `region in ${"AB"[side]}${view === shown ? "" : `, ${view.layers[side]}`}`;
}

function selectionText(view, rows) {
  const mean = view.scores.meanOf(rows);
  const text = `${counted(rows.length)} of ${counted(count)} points`;
  return Number.isNaN(mean) ? text : `${text}, mean ${mean.toFixed(view.axis.digits - 1)}`;
}

byId("search").addEventListener("input", ({ target }) => relist({ search: target.value }, "typing"));
byId("search").addEventListener("keydown", ({ key }) => key === "Enter" && enterList());
byId("clear").addEventListener("click", () => relist(NO_FILTERS));
byId("export").addEventListener("click", () => download(scene.view, scene.rows));
