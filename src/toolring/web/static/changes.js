// What changed in a file: the rows, if it is a table, and the diff.

import { api, here } from "./api.js";
import { pagedDiff } from "./calls.js";
import { count, el, openDialog } from "./dom.js";

function tableRow({ before, after }) {
  const kind = before && after ? "changed" : after ? "added" : "removed";
  const cell = (was, now) => (kind === "changed" && was !== now ? el("td.differs", {}, was && el("del", {}, was), " ", now && el("ins", {}, now)) : el("td", {}, now ?? was));
  const width = Math.max(before?.cells.length ?? 0, after?.cells.length ?? 0);
  const cells = Array.from({ length: width }, (_, at) => cell(before?.cells[at], after?.cells[at]));
  return el("tr", { "data-change": kind }, el("th", { scope: "row" }, `${(after ?? before).number} ${kind}`), cells);
}

function rowsTable({ heading, counts, rows, left_out }) {
  if (!rows.length) return [el("p", {}, "No cell changed, only how the file is written.")];
  const head = el("thead", {}, el("tr", {}, ["Row", ...heading].map((name) => el("th", { scope: "col" }, name))));
  return [
    el("p", {}, `${Object.entries(counts).map(([kind, rows]) => `${count(rows, "row")} ${kind}`).join(", ")}.`),
    el("div.changed-rows", { tabindex: 0 }, el("table", {}, head, el("tbody", {}, rows.map(tableRow)))),
    el("p.hint", {}, "The heading is row 1. A removed row has its old number."),
    left_out > 0 && el("p.warning", {}, `The table leaves out ${count(left_out, "more row")}. The diff has them all.`),
  ];
}

/** `first` and `last` are the indexes of two changes to `path`. Those two and all between are shown as one. */
export async function openChange(path, first, last) {
  const { diff, table, is_note } = await api("GET", here(`/changes/${first}/${last}`));
  openDialog(`Change to ${path}`, table && rowsTable(table), is_note ? el("p", {}, diff) : pagedDiff(diff));
}
