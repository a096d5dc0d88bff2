// The scale of scores, which scale.py chose. On a logarithmic one, a score's position is its number of nines.

const RESOLUTION = 1e-6;

export class Scale {
  constructor({ logarithmic, low, high, digits }) {
    Object.assign(this, { logarithmic, low, high, digits });
  }

  position(score) {
    return this.logarithmic ? -Math.log10(Math.max(1 - score, RESOLUTION)) : score;
  }

  score(position) {
    return this.logarithmic ? 1 - 10 ** -position : position;
  }

  /** From 0 at the left end to 1 at the right. */
  fraction(score) {
    return (this.position(score) - this.low) / (this.high - this.low);
  }

  format(score) {
    return Number.isNaN(score) ? "–" : score.toFixed(this.digits);
  }

  /** Up to `most` round scores. */
  ticks(most) {
    const candidates = this.logarithmic ? [nines([5, 2, 1]), nines([1]), nines([1], 2), nines([1], 3)] : [];
    const span = this.score(this.high) - this.score(this.low);
    const unit = 10 ** Math.floor(Math.log10(span / most));
    for (const step of [unit, 2 * unit, 5 * unit, 10 * unit]) {
      const first = Math.floor(this.score(this.low) / step);
      candidates.push(Array.from({ length: span / step + 2 }, (_, place) => (first + place) * step));
    }
    const inside = candidates.map((scores) =>
      scores.map((score) => Number(score.toFixed(8))).filter((score) => Math.abs(this.fraction(score) - 0.5) < 0.501),
    );
    return inside.find((scores) => scores.length >= 2 && scores.length <= most) ?? inside.at(-1);
  }
}

/** 0, 0.9, 0.99 and so on, with each of the `multiples` of their distances from 1. */
function nines(multiples, every = 1) {
  const powers = [0, 1, 2, 3, 4, 5, 6].filter((power) => power % every === 0);
  return powers.flatMap((power) => multiples.map((multiple) => 1 - multiple * 10 ** -power));
}
