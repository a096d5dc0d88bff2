// The axes of the change, each with the points at its two ends. An axis can color the maps and sort the list.
import { picture, textOf, title } from "cards.js";
import { pictures } from "data.js";
import { bothEnds, byId, html, memoized, percent } from "dom.js";
import { choose, relist, update } from "state.js";

const TEXTS_AT_AN_END = 4; // pictures take less room, and are all shown

let scene;

export function drawAxes(current) {
  const { view, coloring, sortedBy } = (scene = current);
  drawLines(view);
  view.axes.forEach(({ column }, place) => {
    const [colors, sorts] = byId("ends").children[place].querySelectorAll("[aria-pressed]");
    colors.setAttribute("aria-pressed", coloring.column === column);
    sorts.setAttribute("aria-pressed", sortedBy === column);
  });
}

const drawLines = memoized((view) => {
  byId("axes").hidden = view.alike || !view.isPair;
  byId("reading").textContent = reading(view);
  byId("ends").replaceChildren(...view.axes.map((axis) => line(view, axis)));
});

function reading({ axes }) {
  if (!axes.length) return "The page holds no axes for these scores. In Python, axes() gives them.";
  const what = "An axis is a contrast between points that one model draws more strongly than the other.";
  if (axes[0].isNamed) return `${what} The points at its two ends say what the contrast is.`;
  return `${what} Here the change is spread out: no axis stands clear of the rest, so their ends may mean nothing.`;
}

function line(view, axis) {
  const about = html("div", {},
    html("p", {}, html("b", {}, axis.name), ` holds ${percent(axis.share)} of the change`),
    html("div", { class: "share" }, html("div", { style: `width: ${percent(axis.share)}` })),
    html("p", { class: "stronger" }, "stronger in ", bothEnds(axis.strongerIn)),
    html("button", { "aria-pressed": false, onclick: () => colorBy(axis) }, "Color the maps"),
    " ",
    html("button", { "aria-pressed": false, onclick: () => sortBy(axis) }, "Sort the list"),
  );
  return html("div", { class: "axis" }, about, end(view, "low", axis.low), end(view, "high", axis.high));
}

function end(view, which, rows) {
  const asPictures = rows.every((row) => pictures[row]);
  const example = (row) =>
    html("button", { title: textOf(view, row), tabindex: -1, onclick: () => open(row) },
      ...(asPictures ? [picture(row)] : title(view, row, 20)),
      !asPictures && groupOf(view, row),
    );
  const shown = asPictures ? rows : rows.slice(0, TEXTS_AT_AN_END);
  return html("div", { class: `pole ${which}` },
    html("p", { class: "hint" }, `${which} end`),
    html("div", { class: asPictures ? "pictures" : "texts" }, ...shown.map(example)),
  );
}

/** An id alone says little about an end. */
function groupOf(view, row) {
  const column = view.breakdowns[0]?.column;
  return !view.text && column && html("span", { class: "hint" }, ` ${column.name}: ${column.shown(row)}`);
}

function open(row) {
  choose(row);
  byId("detail").scrollIntoView();
}

function colorBy({ name, column }) {
  update({ color: scene.coloring.column === column ? "" : name });
  byId("maps").scrollIntoView({ block: "nearest" });
}

function sortBy({ name, column }) {
  relist({ sort: scene.sortedBy === column ? "" : name, order: "" });
  byId("list").scrollIntoView({ block: "nearest" });
}
