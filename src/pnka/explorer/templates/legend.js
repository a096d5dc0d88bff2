// What the maps' colors stand for.
import { css, groupColors, scoreColors } from "colors.js";
import { bothEnds, byId, html, memoized } from "dom.js";
import { read, update } from "state.js";

const STOPS = [0, 0.2, 0.4, 0.6, 0.8, 1];

const swatch = (color) => html("span", { class: "swatch", style: `background: ${css(color)}` });

export const drawLegend = ({ view, coloredBy }) => draw(view, coloredBy);

const draw = memoized((view, coloredBy) => {
  const options = view.breakdowns.map(({ name }) => new Option(name, name));
  byId("color").replaceChildren(new Option("score", ""), ...options);
  byId("color").value = coloredBy?.name ?? "";
  byId("legend").replaceChildren(...(coloredBy ? groupLegend(coloredBy.members) : scoreLegend(view)));
});

function scoreLegend(view) {
  const { axis, colorLimits } = view;
  const [[low, high], colorOf] = [colorLimits.map((score) => axis.position(score)), scoreColors(view)];
  const stops = STOPS.map((stop) => colorOf(axis.score(low + stop * (high - low))));
  const [from, to] = colorLimits.map((score) => html("span", {}, score.toFixed(axis.digits - 1)));
  return [from, html("span", { class: "ramp", style: `background: linear-gradient(90deg, ${stops.map(css)})` }), to];
}

function groupLegend(members) {
  const { colors, colored, uncolored, other } = groupColors(members);
  const entries = colored.map((code) => html("span", {}, swatch(colors[code]), bothEnds(members.levels[code])));
  return uncolored ? [...entries, html("span", {}, swatch(other), "others")] : entries;
}

byId("color").addEventListener("change", ({ target }) => {
  update({ color: target.value, by: target.value || read().by }); // the table of groups follows
});
