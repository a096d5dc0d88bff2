// The selected points, a page at a time.
import { cell, picture, title } from "cards.js";
import { allDetailed, count, ids, isDetailed, meanings } from "data.js";
import { revealDetail } from "detail.js";
import { bothEnds, byId, counted, html, memoized } from "dom.js";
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
  drawHead(view);
  drawBody(view, rows, start);
  columnsOf(view).forEach((column, place) => {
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
  byId("previous").disabled = page === 0;
  byId("next").disabled = start + PAGE_SIZE >= rows.length;
  const shown = `${counted(start + 1)} to ${counted(start + lines.length)} of ${counted(rows.length)}`;
  byId("shown").textContent = rows.length ? shown : "No point matches";
}

/** What says most about a point comes first, since the rest may need scrolling. */
function columnsOf(view) {
  const first = [ids, view.scores, view.text, view.named(view.breakdowns[0]?.name)];
  return [...new Set([...first, ...view.columns])].filter(Boolean);
}

const drawHead = memoized((view) => {
  const heading = (column) =>
    html("th", { class: column.isNumeric ? "number" : null },
      html("button", { onclick: () => sort(column), title: meanings[column.name] ?? null }, column.name),
    );
  table.tHead.replaceChildren(html("tr", {}, ...columnsOf(view).map(heading)));
});

const drawBody = memoized((view, rows, start) => {
  body.replaceChildren(...rows.slice(start, start + PAGE_SIZE).map((row) => line(view, row)));
});

function line(view, row) {
  const cells = columnsOf(view).map((column) => {
    const text = cell(view, column, row);
    const nodes = text && column === view.text ? title(view, row, 10) : [column.levels ? bothEnds(text) : text];
    const isPhrase = view.text ? column === view.text : column === ids && text.includes(" ");
    const kind = isPhrase ? "text" : column.isNumeric ? "number" : null;
    return html("td", { class: kind, title: text }, column === ids && picture(row), ...nodes);
  });
  return html("tr", { class: !allDetailed && isDetailed(row) ? "detailed" : null, onclick: () => open(row) }, ...cells);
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
  relist({ sort: column.name, order: reverse ? "descending" : "" });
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
byId("previous").addEventListener("click", () => update({ page: scene.page - 1 || null, id: null }));
byId("next").addEventListener("click", () => update({ page: scene.page + 1, id: null }));
byId("back").addEventListener("click", enterList);
