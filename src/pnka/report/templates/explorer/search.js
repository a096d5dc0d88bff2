// Finds the rows that hold every word of a search, in any of their columns. Case and spacing do not matter.
import { count, ids } from "data.js";

const lowercased = new WeakMap();
const wordsOf = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

/** How well each row matches: 0 not at all, and higher is better. Null if there is nothing to search for. */
export function relevance(view, search) {
  const words = wordsOf(search);
  if (!words.length) return null;
  const columns = view.columns.filter((column) => column.levels);
  const grades = new Uint8Array(count).fill(1);
  for (const word of words) {
    const found = rowsWhere(columns, (level) => level.includes(word));
    for (let row = 0; row < count; row++) grades[row] &= found[row];
  }
  const phrase = words.join(" ");
  const isPhrase = (level) => level.trimStart().startsWith(words[0]) && wordsOf(level).join(" ") === phrase;
  const [exactCell, exactId] = [rowsWhere(columns, isPhrase), rowsWhere([ids], isPhrase)];
  for (let row = 0; row < count; row++) {
    grades[row] += exactCell[row] + (exactId[row] && 1 + (ids.exact(row).trim() === search.trim()));
  }
  return grades;
}

export const BEST = 4;

function rowsWhere(columns, test) {
  const found = new Uint8Array(count);
  for (const column of columns) {
    if (!lowercased.has(column)) lowercased.set(column, column.levels.map((level) => level.toLowerCase()));
    const passes = lowercased.get(column).map(test);
    for (let row = 0; row < count; row++) found[row] |= passes[column.codes[row]];
  }
  return found;
}
