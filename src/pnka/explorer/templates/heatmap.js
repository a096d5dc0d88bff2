// A value for every layer of A against every layer of B. A table of buttons, so that the keyboard reaches each cell.
import { css, ramp } from "colors.js";
import { layers, views } from "data.js";
import { bothEnds, html } from "dom.js";

const MOVES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** Returns a function that draws a value for each view and marks one view. */
export function heatMap(container, choose) {
  const { rows, columns, cells } = layers;
  const buttons = [];

  function cell(view, row, column) {
    const onkeydown = (event) => {
      if (!(event.key in MOVES)) return;
      event.preventDefault();
      const [down, right] = MOVES[event.key];
      buttons[cells[row + down]?.[column + right]]?.focus();
    };
    const title = views[view].layers.join(" against ");
    buttons[view] = html("button", { onclick: () => choose(view), onkeydown, title });
    return html("td", {}, buttons[view]);
  }

  const head = html("tr", {},
    html("th", {}, "A ↓  B →"),
    ...columns.map((name) => html("th", { scope: "col" }, html("div", {}, bothEnds(name)))),
  );
  const lines = rows.map((name, row) =>
    html("tr", {}, html("th", { scope: "row" }, bothEnds(name)), ...cells[row].map((view, column) => cell(view, row, column))));
  const table = html("table", { class: "heat" }, html("thead", {}, head), html("tbody", {}, ...lines));
  const scroller = html("div", { class: "scroll" }, table);
  container.append(scroller);

  return (values, current) => {
    const known = values.filter(Number.isFinite);
    const [low, high] = [Math.min(...known), Math.max(...known)];
    buttons.forEach((button, view) => {
      const fraction = 1 - (high - values[view]) / Math.max(high - low, 0.01);
      button.textContent = Number.isNaN(fraction) ? "–" : values[view].toFixed(low > 0.95 ? 3 : 2);
      Object.assign(button.style, { background: css(ramp(fraction)), color: fraction < 0.6 ? "#fff" : "#000" });
      button.setAttribute("aria-pressed", view === current);
      button.tabIndex = view === current ? 0 : -1;
    });
    const overhang = buttons[current].getBoundingClientRect().right - scroller.getBoundingClientRect().right;
    if (overhang > 0) scroller.scrollLeft += overhang + 2;
  };
}
