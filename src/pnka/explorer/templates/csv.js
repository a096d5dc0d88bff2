// The selection as a file, with the columns of scores.csv.
import { html } from "dom.js";

// As in spreadsheets.py: text that a spreadsheet would run as a formula gets a leading apostrophe.
const FORMULA = /^(?![+-]?\d+(\.\d+)?$)'*[=+@\t\r-]/;
const NEEDS_QUOTES = /[",;\t\r\n]/;

function inert(text) {
  const safe = FORMULA.test(text) ? `'${text}` : text;
  return NEEDS_QUOTES.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}

/** `view.constants` say which layers or models the scores are of. Each is a column, and a part of the file's name. */
export function download(view, columns, rows) {
  const [names, values] = [0, 1].map((part) => view.constants.map((constant) => constant[part]));
  const cell = (column, row) => (column.levels ? inert(column.exact(row)) : column.exact(row));
  const header = [...columns.map((column) => column.name), ...names].map(inert).join(",");
  const lines = rows.map((row) => [...columns.map((column) => cell(column, row)), ...values.map(inert)].join(","));
  const url = URL.createObjectURL(new Blob([header, "\n", lines.join("\n"), "\n"], { type: "text/csv" }));
  html("a", { href: url, download: `${["selection", ...values].join("_")}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
