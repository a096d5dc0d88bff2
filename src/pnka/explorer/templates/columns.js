// The two kinds of column. payload.py writes them.

const ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  int16: Int16Array,
  float32: Float32Array,
  float64: Float64Array,
};

export function unpacked({ type, base64 }) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new ARRAYS[type](bytes.buffer);
}

export const column = (encoded) => (encoded.numbers ? new Numbers(encoded) : new Levels(encoded));

/** Floats. A missing one is NaN. */
class Numbers {
  isNumeric = true;
  #ascending;
  #descending;

  constructor({ name, numbers }) {
    this.name = name;
    this.values = unpacked(numbers);
  }

  exact(row) {
    const value = this.values[row];
    if (Number.isNaN(value)) return "";
    return String(this.values instanceof Float32Array ? Number(value.toPrecision(9)) : value);
  }

  shown(row, digits = 4) {
    const value = this.values[row];
    if (Number.isNaN(value)) return "–";
    if (Number.isInteger(value) && Math.abs(value) > 1) return String(value);
    return value !== 0 && Math.abs(value) < 1e-4 ? value.toExponential(1) : value.toFixed(digits);
  }

  meanOf(rows) {
    let [sum, known] = [0, 0];
    for (const row of rows) {
      if (Number.isNaN(this.values[row])) continue;
      sum += this.values[row];
      known++;
    }
    return sum / known;
  }

  /** The value below which a `share` of the known values lie. */
  quantile(share) {
    const known = this.ascending.findLastIndex((row) => !Number.isNaN(this.values[row]));
    return this.values[this.ascending[Math.round(share * known)]];
  }

  get ascending() {
    return (this.#ascending ??= this.#sorted(false));
  }

  /** The rows in order, with missing values last. */
  sorted(descending) {
    return descending ? (this.#descending ??= this.#sorted(true)) : this.ascending;
  }

  #sorted(descending) {
    // A typed array sorts natively, several times as fast as rows would with a comparison function.
    const ascending = this.values.slice().sort();
    const known = ascending.findLastIndex((value) => !Number.isNaN(value)) + 1;
    const ranks = new Uint32Array(this.values.length).map((_, row) => {
      if (Number.isNaN(this.values[row])) return known;
      const rank = firstAtLeast(ascending, known, this.values[row]);
      return descending ? known - 1 - rank : rank;
    });
    return byRank(ranks, known + 1);
  }
}

/** Anything else, as its distinct values in sorted order and a code for each row. */
class Levels {
  constructor({ name, levels, codes, numeric }) {
    Object.assign(this, { name, levels, codes: unpacked(codes), isNumeric: numeric });
  }

  exact(row) {
    return this.levels[this.codes[row]];
  }

  shown(row) {
    return this.exact(row);
  }

  sorted(descending) {
    const last = this.levels.length - 1;
    return byRank(descending ? this.codes.map((code) => last - code) : this.codes, last + 1);
  }
}

function firstAtLeast(ascending, end, value) {
  let start = 0;
  while (start < end) {
    const middle = (start + end) >>> 1;
    if (ascending[middle] < value) start = middle + 1;
    else end = middle;
  }
  return start;
}

/** A counting sort: rows by their ranks, which are below `limit`. Ties keep their order. */
function byRank(ranks, limit) {
  const starts = new Uint32Array(limit + 1);
  for (let row = 0; row < ranks.length; row++) starts[ranks[row] + 1]++;
  for (let rank = 1; rank < limit; rank++) starts[rank] += starts[rank - 1];
  const rows = new Uint32Array(ranks.length);
  for (let row = 0; row < ranks.length; row++) rows[starts[ranks[row]]++] = row;
  return rows;
}
