// The address is the only state, so reload, Back and a shared link need no code of their own.
import { count, ids, spaces, views } from "data.js";
import { sceneOf } from "scene.js";

const text = { read: ([value]) => value ?? "", write: (value) => (value ? [value] : []) };

const anyText = { read: ([value]) => value ?? null, write: (value) => (value === null ? [] : [value]) };

const number = {
  read: ([value]) => (Number.isFinite(parseFloat(value)) ? parseFloat(value) : null),
  write: (value) => (value === null ? [] : [value]),
};

const indexBelow = (limit) => ({
  ...number,
  read: ([value]) => (/^\d+$/.test(value) && value < limit ? Number(value) : null),
});

/** Read from and written to the address. A field that makes no sense there is read as not set. */
const FIELDS = {
  view: indexBelow(views.length),
  measure: text,
  search: text,
  from: number,
  to: number,
  region: {
    read([value = ""]) {
      const [space, ...corners] = value.split("_").map(Number);
      if (!spaces[space] || corners.length < 6 || !corners.every(Number.isFinite)) return null;
      const [x, y] = [0, 1].map((axis) => corners.filter((_, place) => place % 2 === axis));
      return x.length === y.length ? { space, x, y } : null;
    },
    write: (region) => (region ? [[region.space, ...region.x.flatMap((x, i) => [x, region.y[i]])].join("_")] : []),
  },
  // Pairs of a column's name and a group's.
  group: {
    read: (values) => values.flatMap((name, place) => (place % 2 ? [[values[place - 1], name]] : [])),
    write: (pairs) => pairs.flat(),
  },
  only: { read: (names) => names, write: (names) => names }, // the flags that a point must have
  by: text,
  color: text,
  sort: text,
  order: text,
  page: indexBelow(count),
  id: anyText, // of the chosen point; its row would be another point's once the page is saved again
};

export const NO_FILTERS = { search: "", from: null, to: null, region: null, group: [], only: [] };

export function read() {
  const address = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries(Object.entries(FIELDS).map(([name, field]) => [name, field.read(address.getAll(name))]));
}

let [listener, lastGesture] = [null, null];

/** The mark of an entry in the history that the page has shown. A link that was just pasted has none. */
const SEEN = "seen";

/** `draw` is called with every state, and `arrive` after it if the state came from a link. */
export function watch(draw, arrive) {
  listener = draw;
  const show = () => {
    lastGesture = null;
    draw(read());
    if (history.state !== SEEN) arrive(read());
    history.replaceState(SEEN, "");
  };
  addEventListener("popstate", show);
  show();
}

/** Changes in a row with the same `gesture`, such as the letters of a search, are one step for Back. */
export function update(changes, gesture = null) {
  const entries = Object.entries({ ...read(), ...changes });
  const parameters = entries.flatMap(([name, value]) => FIELDS[name].write(value).map((part) => [name, part]));
  const hash = `#${new URLSearchParams(parameters)}`;
  if (hash === (location.hash || "#")) return;
  // A whole address, since viewers such as JupyterLab's give relative ones another base.
  const address = location.href.split("#")[0] + hash;
  history[gesture && gesture === lastGesture ? "replaceState" : "pushState"](SEEN, "", address);
  lastGesture = gesture;
  listener(read());
}

/** Change which points are listed or their order, and list them from the top. A chosen point stays while it is listed. */
export function relist(changes, gesture) {
  const wanted = { ...read(), ...changes };
  const { selected, chosen } = sceneOf(wanted);
  const stays = wanted.id !== null && selected[chosen];
  update({ ...changes, ...(stays ? { page: 0 } : { page: null, id: null }) }, gesture);
}

/** The list follows to the point's page. */
export const choose = (row, gesture) => update({ id: ids.exact(row), page: null }, gesture);
