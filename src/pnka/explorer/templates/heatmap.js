// A value for each pair of layers or of models. A table of buttons, so that the keyboard reaches each cell.
import { css, ramp } from "colors.js";
import { overview, views } from "data.js";
import { bothEnds, html } from "dom.js";
import { rampLegend } from "legend.js";

const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const MIN_SPAN = 0.01; // of the colors, or rounding errors would look like differences
const LEVEL_LETTERS = 6; // longer names of columns stand upright

/**
 * The first `width` columns of the overview's grid. `choose` gets the index of a cell's view.
 * Returns a function that draws a value for each cell on a scale from `low` to `high`, and marks a view.
 */
export function heatMap(container, width, choose) {
  const buttons = overview.cells.map((cells, row) => cells.slice(0, width).map((view, column) => button(view, row, column)));

  function button(view, row, column) {
    if (view === null) return null;
    const onkeydown = (event) => {
      if (!(event.key in MOVES)) return;
      event.preventDefault();
      const [down, right] = MOVES[event.key];
      const after = (steps) => buttons[row + steps * down]?.[column + steps * right];
      let steps = 1;
      while (after(steps) === null) steps++; // over empty cells
      after(steps)?.focus();
    };
    const made = html("button", { onclick: () => choose(view), onkeydown, title: views[view].title });
    made.classList.toggle("matched", overview.matched.includes(view));
    made.classList.toggle("cautioned", views[view].cautioned);
    return made;
  }

  const scroller = html("div", { class: "scroll" }, tableOf(buttons, width));
  const legend = html("span", { class: "legend" });
  container.append(scroller, html("p", { class: "keys hint" }, legend, ...marks()));

  return (values, [low, high], current) => {
    const span = Math.max(high - low, MIN_SPAN);
    const digits = span < 0.2 ? 3 : 2;
    const all = buttons.flat().filter(Boolean);
    buttons.forEach((line, row) => line.forEach((each, column) => {
      if (each === null) return;
      const value = values[row][column] ?? NaN;
      const fraction = 1 - (high - value) / span;
      each.textContent = Number.isNaN(value) ? "–" : value.toFixed(digits);
      Object.assign(each.style, { background: css(ramp(fraction)), color: fraction < 0.6 ? "#fff" : "#000" });
      each.setAttribute("aria-pressed", overview.cells[row][column] === current);
    }));
    legend.replaceChildren(...rampLegend([high - span, high].map((value) => value.toFixed(digits)), ramp));
    const marked = all.find((each) => each.ariaPressed === "true") ?? all[0];
    for (const each of all) each.tabIndex = each === marked ? 0 : -1;
    const overhang = marked.getBoundingClientRect().right - scroller.getBoundingClientRect().right;
    if (overhang > 0) scroller.scrollLeft += overhang + 2;
  };
}

function tableOf(buttons, width) {
  const columns = overview.columns.slice(0, width);
  const upright = columns.some((name) => name.length > LEVEL_LETTERS);
  const head = html("tr", {},
    html("th", {}, overview.corner),
    ...columns.map((name) => html("th", { scope: "col" }, upright ? html("div", {}, bothEnds(name)) : name)),
  );
  const lines = overview.rows.map((name, row) =>
    html("tr", { class: overview.apart.includes(name) ? "stands-out" : null },
      html("th", { scope: "row" }, bothEnds(name)),
      ...buttons[row].map((button) => html("td", {}, button)),
    ));
  return html("table", { class: `heat of-${overview.noun}s` }, html("thead", {}, head), html("tbody", {}, ...lines));
}

function marks() {
  const key = (kind, text) => html("span", {}, html("span", { class: `mark ${kind}` }), text);
  return [
    overview.matched.length > 0 && key("matched", "the diagonal"),
    views.some(({ cautioned }) => cautioned) && key("cautioned", "has a warning"),
  ];
}
