// What changed in a file: the rows, if it is a table, and the diff.

import { api, here } from "./api.js";
import { pagedDiff } from "./calls.js";
import { count, el, openDialog } from "./dom.js";

/** A column's name in a spreadsheet: A, B, … Z, AA. */
const letters = (number) => (number ? letters(Math.floor((number - 1) / 26)) + String.fromCharCode(65 + ((number - 1) % 26)) : "");
const nameOf = ({ name, number }) => name || letters(number);
const replaced = (was, now) => [was && el("del", {}, was), was && now && " ", now && el("ins", {}, now)];

function columnNews({ before, after, is_moved }) {
  if (!before || !after) return `Column ${nameOf(before ?? after)} ${after ? "added" : "removed"}.`;
  const news = [before.name !== after.name && `renamed to ${nameOf(after)}`, is_moved && `moved to ${letters(after.number)}`].filter(Boolean);
  return news.length > 0 && `Column ${nameOf(before)} ${news.join(" and ")}.`;
}

function columnHead({ before, after }) {
  const isKept = before && after && before.name === after.name;
  return el("th", { scope: "col" }, isKept ? nameOf(after) : replaced(before && nameOf(before), after && nameOf(after)));
}

function tableRow({ kind, is_moved, before, after }, columns) {
  function cell(column, at) {
    const [was, now] = [before?.cells[at], after?.cells[at]];
    if (!column.after) return el("td.dropped", {}, was);
    return kind === "changed" && (was ?? "") !== now ? el("td.differs", {}, replaced(was, now)) : el("td", {}, now ?? was);
  }
  const origin = is_moved ? `${kind === "moved" ? "" : ", moved"} from ${before.number}` : "";
  return el("tr", { "data-change": kind }, el("th", { scope: "row" }, `${(after ?? before).number} ${kind}${origin}`), columns.map(cell));
}

function rowsTable({ unsure, has_heading, columns, counts, rows, left_out }) {
  if (unsure) return [el("p.hint", {}, `This is shown as text and not as a table, because ${unsure}.`)];
  const rowNews = Object.entries(counts).map(([kind, rows]) => `${count(rows, "row")} ${kind}`);
  const news = [rows.length > 0 && `${rowNews.join(", ")}.`, ...columns.map(columnNews)].filter(Boolean);
  const summary = el("p.table-summary", {}, news.join(" ") || "No cell changed, only how the file is written.");
  if (!rows.length) return [summary];
  const head = el("thead", {}, el("tr", {}, el("th", { scope: "col" }, "Row"), columns.map(columnHead)));
  return [
    summary,
    el("div.changed-rows", { tabindex: 0 }, el("table", {}, head, el("tbody", {}, rows.map((row) => tableRow(row, columns))))),
    el("p.hint", {}, has_heading && "The heading counts as a row. ", "A removed row has its old number."),
    left_out > 0 && el("p.warning", {}, `The table leaves out ${count(left_out, "more row")}. The diff has them all.`),
  ];
}

/** `first` and `last` are the indexes of two changes to `path`. Those two and all between are shown as one. */
export async function openChange(path, first, last) {
  const { diff, table, is_note } = await api("GET", here(`/changes/${first}/${last}`));
  openDialog(`Change to ${path}`, table && rowsTable(table), is_note ? el("p", {}, diff) : pagedDiff(diff));
}
