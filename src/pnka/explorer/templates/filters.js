// The bar that shows which filters are set and how many points pass them.
import { count, ids, spaces, views } from "data.js";
import { byId, counted, html, memoized } from "dom.js";
import { toggleGroup } from "groups.js";
import { enterList } from "list.js";
import { NO_FILTERS, relist, update } from "state.js";

let scene;

export function drawFilters(current) {
  const { state, view, groups, flags, rows } = (scene = current);
  if (byId("search").value !== state.search) byId("search").value = state.search;
  drawFlags(view);
  for (const box of byId("flags").querySelectorAll("input")) box.checked = flags.includes(box.value);
  const chips = [
    (state.from ?? state.to) !== null && chip(rangeText(state, view), () => relist({ from: null, to: null })),
    state.region && chip(regionText(state.region, view), () => relist({ region: null })),
    ...groups.map(([column, name]) => chip(`${column}: ${name}`, () => toggleGroup(column, name))),
  ].filter(Boolean);
  byId("chips").replaceChildren(...chips);
  const filtered = chips.length > 0 || flags.length > 0 || state.search.trim() !== "";
  byId("count").textContent = filtered ? selectionText(view, rows) : `${counted(count)} points`;
  byId("clear").disabled = !filtered;
}

const drawFlags = memoized((view) => {
  const onchange = () => relist({ only: [...byId("flags").querySelectorAll(":checked")].map((box) => box.value) });
  const box = ({ name }) => html("label", {}, html("input", { type: "checkbox", value: name, onchange }), name);
  byId("flags").replaceChildren(...view.flags.map(box));
});

function chip(text, remove) {
  const onclick = () => {
    remove();
    byId("filters").focus({ preventScroll: true }); // the chip that had the focus is gone
  };
  return html("button", { onclick, "aria-label": `Remove the filter ${text}` }, `✕ ${text}`);
}

function rangeText({ from, to }, { scoreTitle }) {
  if (from === null) return `${scoreTitle} up to ${to}`;
  return to === null ? `${scoreTitle} from ${from}` : `${scoreTitle} ${from} to ${to}`;
}

function regionText(region, shown) {
  const space = spaces[region.space];
  const view = [shown, ...views].find((each) => each.spaces.includes(space));
  const { letter, name } = view.sides[view.spaces.indexOf(space)];
  return `region in ${(view === shown && letter) || name}`;
}

function selectionText(view, rows) {
  const mean = view.scores.meanOf(rows);
  const text = `${counted(rows.length)} of ${counted(count)} points`;
  return Number.isNaN(mean) ? text : `${text}, mean ${mean.toFixed(view.scale.digits - 1)}`;
}

/** Typing shows the best match. Deleting only widens the list, so the chosen point stays. */
function search({ target, inputType }) {
  const isDeleting = target.value === "" || inputType?.startsWith("delete");
  relist({ search: target.value, ...(isDeleting ? {} : { id: null }) }, "typing");
}

/** A point that a search found counts as chosen. */
function clear() {
  const { state, chosen } = scene;
  const id = state.search && chosen !== null ? ids.exact(chosen) : state.id;
  update({ ...NO_FILTERS, id, page: null });
  byId("filters").focus({ preventScroll: true }); // the button that had the focus is disabled
}

byId("search").addEventListener("input", search);
byId("search").addEventListener("keydown", ({ key }) => key === "Enter" && enterList());
byId("clear").addEventListener("click", clear);
byId("skip").addEventListener("click", enterList);

// Whatever is scrolled into view has to clear the bar, which stays at the top.
new ResizeObserver(() => document.body.style.setProperty("--bar", `${byId("filters").offsetHeight}px`)).observe(byId("filters"));
