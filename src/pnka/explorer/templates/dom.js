// Users' text reaches the page only as text nodes and attribute values, never as markup.

const KEPT_END = 9;

export const byId = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null) element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child));
  return element;
}

/** A name that gives up its middle when room is short, since names often differ only at their end. */
export function bothEnds(name) {
  const letters = [...name];
  if (letters.length <= KEPT_END + 3) return name;
  const parts = [letters.slice(0, -KEPT_END), letters.slice(-KEPT_END)].map((part) => html("span", {}, part.join("")));
  return html("span", { class: "ends", title: name }, ...parts);
}

/** The nodes of a name that may wrap after a slash, and never inside a word unless that is longer than a line. */
export const breakingAtSlashes = (name) => name.split(/(?<=\/)/).flatMap((part) => [part, html("wbr", {})]);

/** Do something that may change the height of what is above `element`, and leave it where it is on the screen. */
export function keepInPlace(element, action) {
  const before = element.getBoundingClientRect().top;
  action();
  scrollBy(0, element.getBoundingClientRect().top - before);
}

/** Make many controls one stop of the Tab key. The keys `previous` and `next` move between them. */
export function oneTabStop(controls, previous, next) {
  controls.forEach((control, place) => {
    control.tabIndex = place === 0 ? 0 : -1;
    control.addEventListener("focus", () => controls.forEach((each) => (each.tabIndex = each === control ? 0 : -1)));
    control.addEventListener("keydown", (event) => {
      if (event.key !== previous && event.key !== next) return;
      event.preventDefault();
      controls[place + (event.key === next ? 1 : -1)]?.focus();
    });
  });
}

export const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;

export const counted = (number) => number.toLocaleString("en");

/** `work`, but done again only when an argument differs from the last call's. */
export function memoized(work) {
  let last, result;
  return (...values) => {
    if (!last || values.some((value, place) => value !== last[place])) result = work(...values);
    last = values;
    return result;
  };
}
