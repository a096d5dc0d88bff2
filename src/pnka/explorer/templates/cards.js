// How a point is shown: by its picture, and by its text or else its id.
import { ids, isReference, pictures } from "data.js";
import { bothEnds, html } from "dom.js";

export const picture = (row) => pictures[row] && html("img", { src: pictures[row], alt: "" });

export const textOf = (view, row) => view.text?.shown(row) || ids.shown(row);

/** The nodes of a point's title. A token is marked among the words around it, with up to `lead` characters before. */
export function title(view, row, lead = Infinity) {
  const [text, token] = [textOf(view, row), view.named("token")?.exact(row)];
  const start = token === undefined ? -1 : text.indexOf(`«${token}»`);
  if (start < 0) return [text];
  const before = start > lead ? `…${text.slice(start - lead, start)}` : text.slice(0, start);
  return [before, html("mark", {}, token), text.slice(start + token.length + 2)];
}

/** A point in brief. With an `onclick` among the attributes, it is a button. */
export function card(view, row, attributes = {}, ...extras) {
  const label = view.named("label") ?? (view.named("token") ? null : view.breakdowns[0]?.column);
  const hasText = textOf(view, row) !== ids.shown(row);
  const facts = [hasText && fact(ids, row), label && fact(label, row), isReference(view, row) && "reference"].filter(Boolean);
  const ownScore = `${view.scoreTitle} ${view.scale.format(view.scores.values[row])}`;
  const name = hasText ? title(view, row, 20) : [bothEnds(ids.shown(row))];
  return html(attributes.onclick ? "button" : "div", { class: "card", ...attributes },
    picture(row),
    html("span", { class: "words" },
      html("span", { class: hasText ? "title" : "title name" }, ...name),
      html("span", { class: "caption" }, ...facts.map(bothEnds).map(part), part(ownScore)),
    ),
    ...extras,
  );
}

const part = (content) => html("span", {}, content, " ");

/** A bare number or truth value would mean nothing, so it follows its column's name. */
function fact(column, row) {
  const value = column.shown(row);
  return /^(True|False|[-\d.e]+)$/.test(value) ? `${column.name} ${value}` : value;
}

/** The nodes of a model's name. Of a pair, A and B also have their letters. */
export const modelName = ({ letter, name }) => [letter && html("b", {}, letter), " ", bothEnds(name)].filter(Boolean);

export const cell = (view, column, row) =>
  column === view.scores ? view.scale.format(column.values[row]) : column.shown(row, view.scale.digits);
