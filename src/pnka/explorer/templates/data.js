// What payload.py wrote. A view is one comparison, a space is one layer of one model, and a row is one point.
import { Axis } from "axis.js";
import { column, unpacked } from "columns.js";
import { byId } from "dom.js";

const data = JSON.parse(byId("data").textContent);
const columns = data.columns.map(column);
const detailed = unpacked(data.detailed);

export const { layers, meanings, opening, pictures, score } = data;
export const ids = columns[0];
export const count = ids.codes.length;
export const allDetailed = detailed.length === count;
export const isDetailed = (row) => detailed.includes(row);

class Space {
  #encoded;
  #positions;
  #neighbors;

  constructor(encoded) {
    this.#encoded = encoded;
  }

  /** Each row's x and y on the map, from 0 to 1. */
  get positions() {
    const scaled = (packed) => new Float32Array(unpacked(packed)).map((value) => value / data.units.map);
    return (this.#positions ??= { x: scaled(this.#encoded.x), y: scaled(this.#encoded.y) });
  }

  /** Nearest first. There are none if the page left them out, or if the point has no direction. */
  neighborsOf(row) {
    this.#neighbors ??= { rows: unpacked(this.#encoded.neighbors), cosines: unpacked(this.#encoded.cosines) };
    const { rows, cosines } = this.#neighbors;
    const [k, place] = [rows.length / detailed.length, detailed.indexOf(row)];
    const found = Array.from({ length: place < 0 ? 0 : k }, (_, rank) => ({
      row: rows[k * place + rank],
      cosine: cosines[k * place + rank] / data.units.cosine,
    }));
    return found.some(({ cosine }) => cosine !== 0) ? found : [];
  }
}

export const spaces = data.spaces.map((encoded) => new Space(encoded));

export const views = data.views.map((view, index) => {
  const own = view.columns.map((place) => columns[place]);
  const named = (name) => own.find((column) => column.name === name);
  return {
    ...view,
    index,
    named,
    columns: own,
    scores: named(score.name),
    chance: view.chance ?? NaN,
    text: named(data.text),
    axis: new Axis(view.axis),
    spaces: view.spaces.map((place) => spaces[place]),
    breakdowns: view.breakdowns.map((breakdown) => {
      const members = columns[breakdown.column];
      return { ...breakdown, members, name: members.name };
    }),
  };
});
