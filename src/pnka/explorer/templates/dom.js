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
