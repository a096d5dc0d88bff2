// The chosen point, with its nearest neighbors in each model.
import { card, cell, picture, title } from "cards.js";
import { ids, isDetailed, meanings } from "data.js";
import { bothEnds, byId, html, memoized } from "dom.js";
import { choose } from "state.js";

let shown = null;

export function drawDetail({ state, view, chosen, selected }) {
  shown = chosen;
  draw(view, chosen, Boolean(selected[chosen]), state.id);
}

/** Where the pane is under the list and not beside it, a choice would otherwise seem to do nothing. */
export function revealDetail() {
  if (byId("detail").offsetTop > byId("list").offsetTop) byId("detail").scrollIntoView();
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
  const fields = columns.map((column) =>
    html("span", { title: meanings[column.name] ?? null }, html("b", {}, column.name), " ", cell(view, column, row)));
  const words = html("div", {},
    html("p", { class: "title" }, ...title(view, row)),
    html("p", { class: "fields" }, ...fields),
    !isSelected && html("p", { class: "hint" }, "This point is outside the selection."),
  );
  return [picture(row), words].filter(Boolean);
}

function neighborhoods(view, row) {
  const lists = view.spaces.map((space) => space.neighborsOf(row));
  if (!isDetailed(row)) return [html("p", { class: "aside" }, "The page left out this point's neighbors.")];
  const isShared = (other) => lists.every((list) => list.some((neighbor) => neighbor.row === other));
  const neighborCard = (neighbor) =>
    card(view, neighbor.row,
      { class: isShared(neighbor.row) ? "card shared" : "card", onclick: () => follow(neighbor.row) },
      html("span", { class: "cosine" }, neighbor.cosine.toFixed(3)),
    );
  const sides = lists.map((list, side) =>
    html("div", { class: "side" },
      html("h3", {}, html("b", {}, `Nearest in ${"AB"[side]}`), " ", bothEnds(view.names[side])),
      ...list.map(neighborCard),
      !list.length && html("p", { class: "hint" }, "None: here it has no direction, as a row of zeros has none."),
    ),
  );
  const shared = lists[0].filter((neighbor) => isShared(neighbor.row)).length;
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
