// The chosen point, with its nearest neighbors in each model.
import { card, cell, picture, title } from "cards.js";
import { ids } from "data.js";
import { byId, html, memoized } from "dom.js";
import { update } from "state.js";

export function drawDetail({ view, chosen, selected }) {
  draw(view, chosen, Boolean(selected[chosen]));
}

/** Where the pane is under the list and not beside it, a choice would otherwise seem to do nothing. */
export function revealDetail() {
  if (byId("detail").offsetTop > byId("list").offsetTop) byId("detail").scrollIntoView();
}

const draw = memoized((view, row, isSelected) => {
  byId("point").replaceChildren(...(row === null ? ["No point matches."] : description(view, row, isSelected)));
  byId("neighbors").replaceChildren(...(row === null ? [] : neighborhoods(view, row)));
  byId("metric").hidden = !byId("neighbors").querySelector(".side");
});

function description(view, row, isSelected) {
  const columns = view.columns.filter((column) => column !== (view.text ?? ids));
  const fields = columns.map((column) => html("span", {}, html("b", {}, column.name), " ", cell(view, column, row)));
  const words = html("div", {},
    html("p", { class: "title" }, ...title(view, row)),
    html("p", { class: "fields" }, ...fields),
    !isSelected && html("p", { class: "hint" }, "This point is outside the selection."),
  );
  return [picture(row), words].filter(Boolean);
}

function neighborhoods(view, row) {
  const lists = view.spaces.map((space) => space.neighborsOf(row));
  if (!lists[0].length) return [html("p", { class: "aside" }, "The page left out this point's neighbors.")];
  const isShared = (other) => lists.every((list) => list.some((neighbor) => neighbor.row === other));
  const neighborCard = (neighbor) =>
    card(view, neighbor.row,
      { class: isShared(neighbor.row) ? "card shared" : "card", onclick: () => follow(neighbor.row) },
      html("span", { class: "cosine" }, neighbor.cosine.toFixed(3)),
    );
  const sides = lists.map((list, side) =>
    html("div", { class: "side" },
      html("h3", {}, html("b", {}, `Nearest in ${"AB"[side]}`), " ", view.names[side]),
      ...list.map(neighborCard),
    ),
  );
  const shared = lists[0].filter((neighbor) => isShared(neighbor.row)).length;
  const tally = `${shared} of ${lists[0].length} are the same in both${shared ? ", marked in blue" : ""}.`;
  return [html("div", { class: "sides" }, ...sides), html("p", {}, tally)];
}

function follow(point) {
  update({ point });
  byId("detail").focus({ preventScroll: true }); // the button that had the focus is gone
  revealDetail();
}
