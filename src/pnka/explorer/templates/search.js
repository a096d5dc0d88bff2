// Finds the rows that hold every word of a search, in any of their columns. Case and spacing do not matter.
import { count, ids } from "data.js";

export const BEST = 4;

const tidied = (text) => text.toLowerCase().trim().replace(/\s{2,}|[^\S ]/g, " ");
const tidyLevels = new WeakMap();

/**
 * A grade for each row: 0 if it lacks a word, 1 if it has them all, 2 if a cell is the very search, 3 if its id is,
 * and 4 if the id's case is right too. Null if there is nothing to search for.
 */
export function relevance(view, search) {
  const phrase = tidied(search);
  if (!phrase) return null;
  const columns = view.columns.filter((column) => column.levels);
  const grades = new Uint8Array(count).fill(1);
  for (const word of phrase.split(" ")) {
    const found = rowsWhere(columns, (level) => level.includes(word));
    for (let row = 0; row < count; row++) grades[row] &= found[row];
  }
  const exact = rowsWhere(columns, (level) => level === phrase);
  for (let row = exact.indexOf(1); row >= 0; row = exact.indexOf(1, row + 1)) {
    const id = ids.exact(row);
    grades[row] = id.trim() === search.trim() ? BEST : tidied(id) === phrase ? 3 : 2;
  }
  return grades;
}

function rowsWhere(columns, test) {
  const found = new Uint8Array(count);
  for (const column of columns) {
    if (!tidyLevels.has(column)) tidyLevels.set(column, column.levels.map(tidied));
    const [passes, codes] = [tidyLevels.get(column).map(test), column.codes];
    if (!passes.includes(true)) continue;
    for (let row = 0; row < count; row++) if (passes[codes[row]]) found[row] = 1;
  }
  return found;
}
