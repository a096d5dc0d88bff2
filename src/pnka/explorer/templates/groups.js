// The groups of one column, those that stand out first, each with a box plot. Ticking groups selects their points.
import { picture, textOf } from "cards.js";
import { count, meanings } from "data.js";
import { bothEnds, byId, counted, html, memoized, oneTabStop, percent, svg } from "dom.js";
import { read, relist, update } from "state.js";

const BOXES = "The 5th, 25th, 50th, 75th and 95th percentile of the scores";
const table = byId("groups");

let scene;

export function drawGroups(current) {
  const { state, view, breakdown, selected, rows } = (scene = current);
  byId("breakdown").hidden = !breakdown;
  if (!breakdown) return;
  drawTable(view, breakdown);
  const sizes = selectedSizes(breakdown.column, selected);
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
  const cut = groups.length < total ? `${groups.length} of ${counted(total)} groups are listed.` : "";
  byId("finding").textContent = `${finding} ${cut}`;

  const ticks = view.scale.ticks(view.scale.digits > 4 || table.clientWidth < 600 ? 3 : 4);
  const labels = ticks.map((score) => svg("text", { x: across(view, score), y: 15 }, String(score)));
  const heading = (name, kind = "") => html("th", { class: `number ${kind}`, title: meanings[name] ?? null }, name);
  table.tHead.replaceChildren(
    html("tr", {},
      html("th", {}, "group"),
      heading("points"),
      "ratio" in groups[0] && heading("ratio"),
      heading("mean", "spare"),
      "beyond_noise" in groups[0] && heading("beyond noise", "spare"),
      html("th", { title: BOXES }, svg("svg", { class: "scale" }, ...labels)),
    ),
  );
  table.tBodies[0].replaceChildren(...groups.map((group) => groupLine(view, breakdown, group, ticks)));
  oneTabStop([...table.querySelectorAll("input")], "ArrowUp", "ArrowDown");
});

function groupLine(view, breakdown, group, ticks) {
  const example = (group.typical ?? null) === null ? "" : `: like “${textOf(view, group.typical)}”`;
  const name = group.name + example;
  const fixed = (score) => score?.toFixed(view.scale.digits - 1) ?? "–";
  const interval = (group.low ?? null) === null ? null : `95% interval ${fixed(group.low)} to ${fixed(group.high)}`;
  const onclick = () => toggleGroup(breakdown.name, group.name);
  return html("tr", { class: group.stands_out ? "stands-out" : null, onclick },
    html("td", { title: name, class: example ? "described" : null },
      html("div", {},
        html("input", { type: "checkbox", "aria-label": name }),
        example && picture(group.typical),
        example ? name : bothEnds(name),
      ),
    ),
    html("td", { class: "number" }),
    "ratio" in group && html("td", { class: "number ratio" }, ...ratio(group)),
    html("td", { class: "number spare", title: interval }, fixed(group.mean)),
    "beyond_noise" in group && html("td", { class: "number spare" }, percent(group.beyond_noise)),
    html("td", { title: `${BOXES}: ${group.box.map(fixed).join(", ")}` }, boxPlot(view, group.box, ticks)),
  );
}

/** The reference is what the others are held against, so it has no ratio of its own. */
function ratio({ ratio: value, ratio_low: low, ratio_high: high, is_reference: isReference }) {
  if (isReference) return [html("span", { class: "tag" }, "reference")];
  if (value === null) return ["–"];
  const short = (number) => (number < 100 ? number.toFixed(number < 10 ? 1 : 0) : counted(Number(number.toPrecision(2))));
  return [`${short(value)}×`, low !== null && high !== null && html("span", { class: "hint" }, ` ${short(low)}–${short(high)}`)];
}

function boxPlot(view, percentiles, ticks) {
  const [lowest, lower, median, upper, highest] = percentiles.map((score) => across(view, score));
  const gridLines = ticks.map((score) => across(view, score)).map((x) => ({ x1: x, x2: x, y1: 0, y2: "100%" }));
  return svg("svg", {},
    ...gridLines.map((ends) => svg("line", { ...ends, class: "tick" })),
    svg("line", { x1: lowest, x2: highest, y1: "50%", y2: "50%" }),
    svg("line", { x1: lower, x2: upper, y1: "50%", y2: "50%", "stroke-width": 8 }),
    svg("circle", { cx: median, cy: "50%", r: 3 }),
  );
}

const across = ({ scale }, score) => `${(100 * scale.fraction(score)).toFixed(2)}%`;

byId("by").addEventListener("change", ({ target }) => {
  const by = target.value;
  update(scene.coloring.isOfGroups ? { by, color: by } : { by }); // maps that are colored by groups follow
});
