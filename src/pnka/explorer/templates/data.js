// What payload.py wrote. A view is one set of scores, a space is one layer of one model, and a row is one point.
import { column, unpacked } from "columns.js";
import { byId } from "dom.js";
import { Scale } from "scale.js";

const data = JSON.parse(byId("data").textContent);
const columns = data.columns.map(column);
const detailed = unpacked(data.detailed);

export const { meanings, opening, overview, pictures } = data;
export const ids = columns[0];
export const count = ids.codes.length;
export const allDetailed = detailed.length === count;
export const isDetailed = (row) => detailed.includes(row);

/** For some rows, equally many others with a value for each: neighbors and their cosines, or pulls. */
class Links {
  #encoded;
  #decoded;

  constructor(encoded) {
    this.#encoded = encoded;
  }

  /** A list of { other, value }, or null if the page left this row out. */
  of(row) {
    this.#decoded ??= ["rows", "others", "values"].map((part) => unpacked(this.#encoded[part]));
    const [rows, others, values] = this.#decoded;
    const [width, place] = [others.length / rows.length, rows.indexOf(row)];
    if (place < 0) return null;
    return Array.from({ length: width }, (_, rank) => ({
      other: others[width * place + rank],
      value: values[width * place + rank] * this.#encoded.unit,
    }));
  }
}

class Space {
  #encoded;
  #positions;
  #neighbors;

  constructor(encoded) {
    this.#encoded = encoded;
    this.#neighbors = new Links({ rows: data.detailed, ...encoded.neighbors });
  }

  /** Each row's x and y on the map, from 0 to 1. */
  get positions() {
    const scaled = (packed) => new Float32Array(unpacked(packed)).map((value) => value / data.mapSide);
    return (this.#positions ??= { x: scaled(this.#encoded.x), y: scaled(this.#encoded.y) });
  }

  /** Nearest first. There are none if the page left them out, or if the point has no direction. */
  neighborsOf(row) {
    const found = this.#neighbors.of(row) ?? [];
    return found.some(({ value }) => value !== 0) ? found : [];
  }
}

export const spaces = data.spaces.map((encoded) => new Space(encoded));

const withColumn = (encoded) => ({ ...encoded, column: columns[encoded.column], name: columns[encoded.column].name });

export const views = data.views.map((view, index) => {
  const own = view.columns.map((place) => columns[place]);
  const axes = view.axes.map(withColumn);
  const sortable = [...own, ...axes.map((axis) => axis.column)];
  const named = (name) => sortable.find((column) => column.name === name);
  return {
    ...view,
    index,
    named,
    axes,
    columns: own,
    scores: named(view.score),
    rankedBy: named(view.rankedBy),
    text: named(data.text),
    chance: view.chance ?? NaN,
    scale: new Scale(view.scale),
    spaces: view.spaces.map((place) => spaces[place]),
    flags: view.flags.map(withColumn),
    pulls: view.pulls && new Links(view.pulls),
    breakdowns: view.breakdowns.map((breakdown) => ({
      ...withColumn(breakdown),
      pulls: breakdown.pulls && new Links(breakdown.pulls),
    })),
  };
});

export const isReference = (view, row) => view.named("in_reference")?.exact(row) === "True" && data.hasReference;
