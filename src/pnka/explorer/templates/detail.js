// The chosen point: what it moved toward and away from, and its nearest neighbors in each model.
import { card, cell, modelName, picture, textOf, title } from "cards.js";
import { ids, isDetailed, meanings } from "data.js";
import { bothEnds, breakingAtSlashes, byId, html, memoized } from "dom.js";
import { choose } from "state.js";

const DIRECTIONS = [
  { heading: "Moved toward", sign: 1 },
  { heading: "Moved away from", sign: -1 },
];

let shown = null;

export function drawDetail({ state, view, chosen, selected, breakdown }) {
  shown = chosen;
  draw(view, chosen, Boolean(selected[chosen]), state.id);
  drawPulls(view, chosen, breakdown?.pulls ? breakdown : view.breakdowns.find(({ pulls }) => pulls));
}

/** Where the pane is under the list and not beside it, a choice would otherwise seem to do nothing. */
export function revealDetail() {
  const isBelowList = byId("detail").offsetTop > byId("list").offsetTop;
  const isScrolledPast = byId("detail").getBoundingClientRect().top < 0;
  if (isBelowList || isScrolledPast) byId("detail").scrollIntoView();
}

const draw = memoized((view, row, isSelected, id) => {
  const absent = id === null ? "No point matches." : html("p", { class: "notice" }, `This page has no point “${id}”.`);
  byId("point").replaceChildren(...(row === null ? [absent] : description(view, row, isSelected)));
  byId("neighbors").replaceChildren(...(row === null ? [] : neighborhoods(view, row)));
  byId("metric").hidden = !byId("neighbors").querySelector(".side");
  Object.assign(byId("copy"), { hidden: row === null, textContent: "Copy link" });
});

function description(view, row, isSelected) {
  const columns = view.columns.filter((column) => column !== (view.text ?? ids));
  const field = (column) =>
    html("span", { title: meanings[column.name] ?? null },
      html("b", {}, column.name), " ", ...breakingAtSlashes(cell(view, column, row)),
    );
  const hasText = textOf(view, row) !== ids.shown(row);
  const words = html("div", {},
    html("p", { class: "title" }, ...(hasText ? title(view, row) : breakingAtSlashes(ids.shown(row)))),
    html("p", { class: "fields" }, ...columns.map(field)),
    !isSelected && html("p", { class: "hint" }, "This point is outside the selection."),
  );
  return [picture(row), words].filter(Boolean);
}

const drawPulls = memoized((view, row, breakdown) => {
  const hasMoved = view.isPair && !view.alike && Number.isFinite(view.scores.values[row]);
  byId("pulls").replaceChildren(...(hasMoved ? pulls(view, row, breakdown) : []));
});

function pulls(view, row, breakdown) {
  const [points, groups] = [view.pulls?.of(row), breakdown?.pulls.of(row)];
  const lacking = `The page does not hold the ${groups ? "single " : ""}points that pull this one. In Python, pulls(id) gives them.`;
  if (!points && !groups) return [html("p", { class: "hint" }, lacking)];
  const groupLine = ({ other, value }) =>
    html("p", { class: "group" },
      html("span", { class: "hint" }, bothEnds(breakdown.name)), " ",
      html("b", {}, bothEnds(breakdown.groups[other].name)), " ",
      html("span", { class: "value" }, signed(value)),
    );
  const sides = DIRECTIONS.map(({ heading, sign }) => {
    const strongest = (links) => (links ?? []).filter(({ value }) => sign * value > 0).sort((a, b) => sign * (b.value - a.value));
    return html("div", { class: "pull" },
      html("h3", {}, heading),
      ...strongest(groups).map(groupLine),
      ...strongest(points).map(({ other, value }) => linkCard(view, other, signed(value))),
    );
  });
  const [first, second] = view.sides.map(({ letter, name }) => letter || name);
  const meaning = `The number is the pull: how much more alike the two are in ${second} than in ${first}. A group's is the mean of its points'.`;
  return [html("div", { class: "sides" }, ...sides), html("p", { class: "hint" }, meaning, !points && ` ${lacking}`)];
}

const signed = (value) => (value > 0 ? "+" : "") + value.toPrecision(2);

function linkCard(view, row, value, isShared = false) {
  const attributes = { class: isShared ? "card shared" : "card", onclick: () => follow(row) };
  return card(view, row, attributes, html("span", { class: "value" }, value));
}

function neighborhoods(view, row) {
  if (!isDetailed(row)) return [html("p", { class: "aside" }, "The page left out this point's neighbors.")];
  const lists = view.spaces.map((space) => space.neighborsOf(row));
  const isShared = (other) => lists.every((list) => list.some((neighbor) => neighbor.other === other));
  const sides = lists.map((list, side) =>
    html("div", { class: "side" },
      html("h3", {}, "Nearest in ", ...modelName(view.sides[side])),
      ...list.map(({ other, value }) => linkCard(view, other, value.toFixed(3), isShared(other))),
      !list.length && html("p", { class: "hint" }, "None: here it has no direction, as a row of zeros has none."),
    ),
  );
  const shared = lists[0].filter(({ other }) => isShared(other)).length;
  const tally = `${shared} of ${lists[0].length} are the same in both${shared ? ", marked in blue" : ""}.`;
  return [html("div", { class: "sides" }, ...sides), ...(lists.every((list) => list.length) ? [html("p", {}, tally)] : [])];
}

function follow(point) {
  choose(point);
  byId("detail").focus({ preventScroll: true }); // the button that had the focus is gone
  revealDetail();
}

byId("copy").addEventListener("click", async () => {
  choose(shown);
  try {
    await navigator.clipboard.writeText(location.href);
    byId("copy").textContent = "Copied";
  } catch {
    prompt("Copy this link", location.href); // a page served over plain HTTP has no clipboard
  }
});
