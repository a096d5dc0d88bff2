// The selection as a file, with the columns of scores.csv.
import { html } from "dom.js";

// As in spreadsheets.py: text that a spreadsheet would run as a formula gets a leading apostrophe.
const FORMULA = /^(?![+-]?\d+(\.\d+)?$)'*[=+@\t\r-]/;
const NEEDS_QUOTES = /[",;\t\r\n]/;

function inert(text) {
  const safe = FORMULA.test(text) ? `'${text}` : text;
  return NEEDS_QUOTES.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

export function download({ columns, layers }, rows) {
  const cell = (column, row) => (column.levels ? inert(column.exact(row)) : column.exact(row));
  const header = columns.map((column) => inert(column.name)).join(",");
  const lines = rows.map((row) => columns.map((column) => cell(column, row)).join(","));
  const url = URL.createObjectURL(new Blob([header, "\n", lines.join("\n"), "\n"], { type: "text/csv" }));
  const name = ["selection", ...new Set(layers)].filter(Boolean).join("_");
  html("a", { href: url, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
