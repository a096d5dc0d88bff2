// What colors stand for, and the choice of the maps' colors.
import { coloringsOf, css } from "colors.js";
import { bothEnds, byId, html, memoized } from "dom.js";
import { update } from "state.js";

const STOPS = [0, 0.25, 0.5, 0.75, 1];

let scene;

export function drawLegend(current) {
  scene = current;
  draw(scene.view, scene.coloring);
}

/** The nodes of a gradient between two labels. */
export function rampLegend([from, to], colorAt) {
  const style = `background: linear-gradient(90deg, ${STOPS.map((stop) => css(colorAt(stop)))})`;
  return [html("span", {}, from), html("span", { class: "ramp", style }), html("span", {}, to)];
}

const key = ([name, color]) =>
  html("span", {}, html("span", { class: "swatch", style: `background: ${css(color)}` }), bothEnds(name));

const draw = memoized((view, coloring) => {
  byId("color").replaceChildren(...coloringsOf(view).map(({ name }) => new Option(name, name)));
  byId("color").value = coloring.name;
  const { keys, ends, colorAt } = coloring.prepare();
  byId("legend").replaceChildren(...(keys ? keys.map(key) : rampLegend(ends, colorAt)));
});

byId("color").addEventListener("change", ({ target }) => {
  const { name, isOfGroups } = coloringsOf(scene.view)[target.selectedIndex];
  update(isOfGroups ? { color: name, by: name } : { color: name }); // the table of groups follows
});
