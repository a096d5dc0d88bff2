// The groups of one column, by the evidence that they changed more, each with a box plot. Ticking groups selects their points.
import { textOf } from "cards.js";
import { count } from "data.js";
import { bothEnds, byId, counted, html, memoized, svg } from "dom.js";
import { read, relist, update } from "state.js";

const table = byId("groups");

export function drawGroups({ state, view, breakdown, selected, rows }) {
  byId("breakdown").hidden = !breakdown;
  if (!breakdown) return;
  drawTable(view, breakdown);
  const sizes = selectedSizes(breakdown.members, selected);
  breakdown.groups.forEach((group, place) => {
    const line = table.tBodies[0].rows[place];
    line.querySelector("input").checked = state.group.some((pair) => isPair(pair, breakdown.name, group.name));
    const share = rows.length < count ? `${counted(sizes.get(group.name) ?? 0)} of ` : "";
    line.cells[1].textContent = share + counted(group.points);
  });
}

const isPair = ([column, group], wantedColumn, wantedGroup) => column === wantedColumn && group === wantedGroup;

export function toggleGroup(column, name) {
  const { group } = read();
  const others = group.filter((pair) => !isPair(pair, column, name));
  relist({ group: others.length < group.length ? others : [...group, [column, name]] });
}

const selectedSizes = memoized(({ levels, codes }, selected) => {
  const sizes = new Uint32Array(levels.length);
  for (let row = 0; row < count; row++) sizes[codes[row]] += selected[row];
  return new Map(levels.map((level, code) => [level, sizes[code]]));
});

const drawTable = memoized((view, breakdown) => {
  const { groups, total, finding } = breakdown;
  byId("by").replaceChildren(...view.breakdowns.map(({ name }) => new Option(name, name)));
  byId("by").value = breakdown.name;
  const cut = groups.length < total ? `${groups.length} of ${counted(total)} groups. ` : "";
  byId("ranking").textContent = `${finding} ${cut}Boxes: 5th, 25th, 50th, 75th, 95th percentile.`;

  const ticks = view.axis.ticks(view.axis.digits > 4 || table.clientWidth < 480 ? 3 : 4);
  const labels = ticks.map((score) => svg("text", { x: percent(view, score), y: 15 }, String(score)));
  const number = (title) => html("th", { class: "number" }, title);
  table.tHead.replaceChildren(
    html("tr", {},
      html("th", {}, "group"),
      number("points"),
      html("th", { class: "number" }, "mean", html("span", { class: "interval hint" }, " ± 95%")),
      "difference" in groups[0] && number("from reference"),
      groups.some((group) => "beyond_noise" in group) && number("beyond noise"),
      html("th", {}, svg("svg", { class: "axis" }, ...labels)),
    ),
  );
  table.tBodies[0].replaceChildren(...groups.map((group) => groupLine(view, breakdown, group, ticks)));
});

function groupLine(view, breakdown, group, ticks) {
  const example = (group.typical ?? null) === null ? "" : `: like “${textOf(view, group.typical)}”`;
  const name = group.name + example;
  const fixed = (score) => score.toFixed(view.axis.digits - 1);
  const interval = group.low === null ? "" : ` ± ${fixed((group.high - group.low) / 2)}`;
  return html("tr", { class: group.stands_out ? "stands-out" : null, onclick: () => toggleGroup(breakdown.name, group.name) },
    html("td", { title: name, class: example ? "described" : null },
      html("div", {}, html("input", { type: "checkbox", "aria-label": name }), example ? name : bothEnds(name)),
    ),
    html("td", { class: "number" }),
    html("td", { class: "number" }, fixed(group.mean), html("span", { class: "interval hint" }, interval)),
    "difference" in group && html("td", { class: "number" }, ...difference(group, fixed)),
    "beyond_noise" in group && html("td", { class: "number" }, `${(100 * group.beyond_noise).toFixed(1)}%`),
    html("td", { title: group.box.map(fixed).join(", ") }, boxPlot(view, group.box, ticks)),
  );
}

function difference({ difference: value, difference_low: low, difference_high: high }, fixed) {
  if (value === null) return [];
  return [fixed(value), low !== null && html("span", { class: "interval hint" }, ` ± ${fixed((high - low) / 2)}`)];
}

function boxPlot(view, percentiles, ticks) {
  const [lowest, lower, median, upper, highest] = percentiles.map((score) => percent(view, score));
  const gridLines = ticks.map((score) => percent(view, score)).map((x) => ({ x1: x, x2: x, y1: 0, y2: "100%" }));
  return svg("svg", {},
    ...gridLines.map((ends) => svg("line", { ...ends, class: "tick" })),
    svg("line", { x1: lowest, x2: highest, y1: "50%", y2: "50%" }),
    svg("line", { x1: lower, x2: upper, y1: "50%", y2: "50%", "stroke-width": 8 }),
    svg("circle", { cx: median, cy: "50%", r: 3 }),
  );
}

const percent = ({ axis }, score) => `${(100 * axis.fraction(score)).toFixed(2)}%`;

byId("by").addEventListener("change", ({ target }) => {
  update({ by: target.value, color: read().color && target.value }); // maps that are colored by groups follow
});
