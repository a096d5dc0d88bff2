// The selected points, a page at a time.
import { cell, picture, title } from "cards.js";
import { download } from "csv.js";
import { allDetailed, count, ids, isDetailed, isReference, meanings } from "data.js";
import { revealDetail } from "detail.js";
import { bothEnds, byId, counted, html, memoized, oneTabStop } from "dom.js";
import { PAGE_SIZE } from "scene.js";
import { choose, relist, update } from "state.js";

const table = byId("points");
const body = table.tBodies[0];
const STEPS = { ArrowUp: -1, ArrowDown: 1, PageUp: -PAGE_SIZE, PageDown: PAGE_SIZE, Home: -count, End: count };

let scene;

export function drawList(current) {
  const { view, rows, page, chosen, sortedBy, descending } = (scene = current);
  const start = page * PAGE_SIZE;
  const hadFocus = body.contains(document.activeElement);
  const columns = columnsOf(view, sortingAxis());
  drawHead(columns);
  drawBody(view, columns, rows, start);
  columns.forEach((column, place) => {
    const order = descending ? "descending" : "ascending";
    table.tHead.rows[0].cells[place].setAttribute("aria-sort", column === sortedBy ? order : "none");
  });
  const lines = [...body.rows];
  const chosenLine = lines.find((_, place) => rows[start + place] === chosen);
  for (const line of lines) {
    line.setAttribute("aria-current", line === chosenLine);
    line.tabIndex = line === (chosenLine ?? lines[0]) ? 0 : -1;
  }
  if (hadFocus) chosenLine?.focus();
  byId("export").disabled = rows.length === 0;
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + PAGE_SIZE >= rows.length;
  const shown = `${counted(start + 1)} to ${counted(start + lines.length)} of ${counted(rows.length)}`;
  byId("shown").textContent = rows.length ? shown : "No point matches";
}

/** An axis is a column of the list, and of the export, while it sorts them. */
const sortingAxis = () => scene.view.axes.find(({ column }) => column === scene.sortedBy)?.column;

/** What says most about a point comes first, since the rest may need scrolling. */
const columnsOf = memoized((view, axis) => {
  const numbers = [axis, view.rankedBy, view.scores, view.named("beyond_noise")];
  const first = [ids, ...numbers, view.text, view.named(view.breakdowns[0]?.name)];
  return [...new Set([...first, ...view.columns])].filter(Boolean);
});

const drawHead = memoized((columns) => {
  const heading = (column) =>
    html("th", { class: column.isNumeric ? "number" : null },
      html("button", { onclick: () => sort(column), title: meanings[column.name] ?? null }, column.name),
    );
  table.tHead.replaceChildren(html("tr", {}, ...columns.map(heading)));
  oneTabStop([...table.tHead.querySelectorAll("button")], "ArrowLeft", "ArrowRight");
});

const drawBody = memoized((view, columns, rows, start) => {
  body.replaceChildren(...rows.slice(start, start + PAGE_SIZE).map((row) => line(view, columns, row)));
});

function line(view, columns, row) {
  const cells = columns.map((column) => {
    const text = cell(view, column, row);
    const nodes = text && column === view.text ? title(view, row, 10) : [column.levels ? bothEnds(text) : text];
    const isPhrase = view.text ? column === view.text : column === ids && text.includes(" ");
    const kind = isPhrase ? "text" : column.isNumeric ? "number" : null;
    return html("td", { class: kind, title: text }, column === ids && picture(row), ...nodes);
  });
  const element = html("tr", { onclick: () => open(row) }, ...cells);
  element.classList.toggle("detailed", !allDetailed && isDetailed(row));
  element.classList.toggle("reference", isReference(view, row));
  return element;
}

export function enterList() {
  byId("list").scrollIntoView();
  body.querySelector('[tabindex="0"]')?.focus({ preventScroll: true });
}

function open(point) {
  choose(point);
  revealDetail();
}

function sort(column) {
  const reverse = column === scene.sortedBy && !scene.descending;
  relist({ sort: column.name, order: reverse ? "descending" : "ascending" });
  table.querySelector('th:not([aria-sort="none"]) button').focus(); // the headings may have been drawn again
}

body.addEventListener("keydown", (event) => {
  const place = scene.page * PAGE_SIZE + event.target.sectionRowIndex;
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key in STEPS) {
    const next = Math.min(scene.rows.length - 1, Math.max(0, place + STEPS[event.key]));
    choose(scene.rows[next], "arrows");
  } else if (event.key === " " || event.key === "Enter") open(scene.rows[place]);
  else return;
  event.preventDefault();
});
byId("previous").addEventListener("click", () => update({ page: scene.page - 1 }));
byId("next").addEventListener("click", () => update({ page: scene.page + 1 }));
byId("back").addEventListener("click", enterList);
byId("export").addEventListener("click", () => {
  const { view, rows } = scene;
  download(view, [...view.columns, sortingAxis()].filter(Boolean), rows);
});
