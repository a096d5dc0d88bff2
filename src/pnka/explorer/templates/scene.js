// Everything that follows from the state: which view is shown, which points are selected, and which is chosen.
import { coloringsOf } from "colors.js";
import { count, ids, opening, spaces, views } from "data.js";
import { memoized } from "dom.js";
import { BEST, relevance } from "search.js";

export const PAGE_SIZE = 15;

export function sceneOf(state) {
  const view = views[state.view ?? opening];
  const sortedBy = view.named(state.sort) ?? (view.alike ? null : view.rankedBy);
  const descending = state.order ? state.order === "descending" : sortedBy === view.rankedBy && view.highestFirst;
  // A filter on something that this view lacks waits in the address, and is neither applied nor shown.
  const groups = state.group.filter(([column]) => withName(view.breakdowns, column));
  const flags = state.only.filter((name) => withName(view.flags, name));
  const grades = searched(view, state.search);
  const selected = selection(view, grades, state.from, state.to, JSON.stringify([state.region, groups, flags]));
  const rows = listed(sorted(sortedBy, descending), selected, grades);
  const named = rowOf(state.id);
  const page = pageOf(rows, state.page, named);
  const chosen = state.id === null ? (rows[page * PAGE_SIZE] ?? null) : named;
  const breakdown = withName(view.breakdowns, state.by) ?? view.breakdowns[0];
  const coloring = withName(coloringsOf(view), state.color) ?? coloringsOf(view)[0];
  return { state, view, sortedBy, descending, groups, flags, selected, rows, page, chosen, breakdown, coloring };
}

const withName = (things, name) => things.find((thing) => thing.name === name);

/** The page that was asked for, or else the one with the chosen point. */
function pageOf(rows, asked, chosen) {
  const last = Math.max(0, Math.ceil(rows.length / PAGE_SIZE) - 1);
  if (asked !== null) return Math.min(asked, last);
  return Math.floor(Math.max(0, rows.indexOf(chosen)) / PAGE_SIZE);
}

const rowOf = memoized((id) => {
  const row = ids.codes.indexOf(ids.levels.indexOf(id));
  return row < 0 ? null : row;
});

const searched = memoized(relevance);

const sorted = memoized(
  (column, descending) => column?.sorted(descending) ?? new Uint32Array(count).map((_, row) => row),
);

/** 1 for each row that passes every filter. The region, groups and flags come as JSON, to be compared by value. */
const selection = memoized((view, grades, from, to, json) => {
  const [region, groups, flags] = JSON.parse(json);
  const scores = view.scores.values;
  const tests = [
    grades && ((row) => grades[row] > 0),
    from !== null && ((row) => scores[row] >= from),
    to !== null && ((row) => scores[row] <= to),
    ...view.breakdowns.map((breakdown) => inGroups(breakdown, groups)),
    ...flags.map((name) => isFlagged(withName(view.flags, name))),
    region && inRegion(region),
  ];
  const selected = new Uint8Array(count).fill(1);
  for (const test of tests.filter(Boolean)) {
    for (let row = 0; row < count; row++) selected[row] &&= test(row);
  }
  return selected;
});

/** The selected rows in order, with the best matches of a search first. */
const listed = memoized((order, selected, grades) => {
  const byGrade = Array.from({ length: BEST + 1 }, () => []);
  for (let place = 0; place < count; place++) {
    const row = order[place];
    if (selected[row]) byGrade[grades?.[row] ?? 0].push(row);
  }
  return [].concat(...byGrade.reverse());
});

const isFlagged = ({ column }) => (row) => column.exact(row) === "True";

function inGroups({ name, column: members }, groups) {
  const wanted = new Set(groups.filter(([column]) => column === name).map(([, group]) => group));
  const passes = members.levels.map((level) => wanted.has(level));
  return wanted.size > 0 && ((row) => passes[members.codes[row]]);
}

/** A point is inside if a ray from it crosses the outline an odd number of times. */
function inRegion({ space, x: xs, y: ys }) {
  const { x, y } = spaces[space].positions;
  return (row) => {
    let inside = false;
    for (let end = 0, start = xs.length - 1; end < xs.length; start = end++) {
      if (ys[start] > y[row] === ys[end] > y[row]) continue;
      const crossing = xs[start] + ((y[row] - ys[start]) / (ys[end] - ys[start])) * (xs[end] - xs[start]);
      if (x[row] < crossing) inside = !inside;
    }
    return inside;
  };
}
