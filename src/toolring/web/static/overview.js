// What all the sessions have cost: by cause, day, tool, model and session.

import { atLeast, totalText } from "./amounts.js";
import { announce, api, on, state, throttled } from "./api.js";
import { causeList, couldSave, meter } from "./causes.js";
import { $, count, el, fill, money, number } from "./dom.js";

const FIRST_ROWS = 7;
const FIRST_NOTES = 3;

const unfolded = new Set(); // The names of the lists that are shown whole.
let sums = null;
let explained = null;
let failure = null;
let shown = "";

const isShown = () => document.body.dataset.view === "overview";
const sessionLink = (id, text) => el("button.link", { onclick: () => announce("open", id) }, text);

/** The first rows of a list, drawn by `show`, and a button for the rest. */
function folding(name, rows, show, first = FIRST_ROWS) {
  const isWhole = unfolded.has(name) || rows.length <= first + 1;
  const unfold = () => (unfolded.add(name), draw());
  return [show(isWhole ? rows : rows.slice(0, first)), !isWhole && el("button.link.more", { onclick: unfold }, `Show ${number(rows.length - first)} more`)];
}

/** `label` gives a row's name and a fact about it. */
function ranking(title, rows, label, hint) {
  const most = rows.reduce((largest, { known_dollars }) => Math.max(largest, known_dollars), 0);
  function line(row) {
    const [name, fact] = label(row);
    const amount = el("span.amount", {}, atLeast(row.dollars, row.known_dollars));
    return el("li", {}, el("p.head", {}, el("span.name", {}, name), fact && el("span.hint", {}, fact), amount), row.known_dollars > 0 && meter(row.known_dollars / most));
  }
  const list = (some) => el("ol.ranking", {}, some.map(line));
  return rows.length > 0 && el("section", { "aria-label": title }, el("h3", {}, title), hint && el("p.hint", {}, hint), folding(title, rows, list));
}

function coverage({ sessions, known_dollars, is_whole, is_final }) {
  if (is_whole) return "Estimated shares, each with its cure.";
  const share = sums.total.known_dollars > 0 ? `, which cost ${money(known_dollars)} of the total` : "";
  return `From the ${number(sessions)} dearest sessions${share}.${is_final ? "" : " Reading more…"}`;
}

function byCause() {
  const title = el("h3", {}, "By cause");
  if (!explained) return el("section.by-cause", {}, title, el("p.hint.pulse", {}, "Reading the sessions…"));
  const list = (some) => causeList(some, explained.known_dollars, ({ session }) => sessionLink(session, "See the worst case"));
  return el(
    "section.by-cause",
    { "aria-label": "By cause" },
    title,
    el("p.hint", {}, coverage(explained)),
    couldSave(explained.could_save),
    folding("causes", explained.causes, list),
    explained.more > 0 && unfolded.has("causes") && el("p.hint", {}, `${count(explained.more, "smaller cause")} not shown.`),
  );
}

function warnings({ model, notes }) {
  const unknown = model.filter(({ dollars }) => dollars == null).map(({ key }) => key || "a damaged session");
  const names = unknown.length > FIRST_NOTES ? count(unknown.length, "model") : unknown.join(", ");
  const unpriced = unknown.length > 0 && `The total leaves out requests whose price or usage is unknown, for ${names}.`;
  const list = (some) => el("div", {}, some.map((text) => el("p.hint.warning", {}, text)));
  return folding("notes", [unpriced, ...notes].filter(Boolean), list, FIRST_NOTES);
}

function figures() {
  const { total, day, tool, model, dearest } = sums;
  if (!total.requests && total.dollars === 0) return el("p.empty", {}, "No request yet. What all the sessions cost will show here.");
  const requests = ({ key, requests }) => [key || "Unknown", count(requests, "request")];
  const calls = ({ key, calls, failures }) => [el("code", {}, key), calls > 0 && count(calls, "call") + (failures ? `, ${number(failures)} failed` : "")];
  return [
    el("p.total", {}, el("strong", {}, totalText(total.dollars, total.known_dollars)), " ", el("span", {}, count(total.requests, "request"))),
    warnings(sums),
    el(
      "div.columns",
      {},
      byCause(),
      el(
        "div",
        {},
        ranking("By day", day.toSorted((one, other) => other.key.localeCompare(one.key)), requests),
        ranking("By tool", tool, calls, "Estimated: what it cost to send each tool's results."),
        ranking("By model", model, requests),
        ranking("Dearest sessions", dearest, ({ id, title }) => [sessionLink(id, title || id)]),
      ),
    ),
  ];
}

function draw() {
  const key = JSON.stringify([sums, explained, failure, [...unfolded]]);
  if (key === shown) return;
  shown = key;
  const body = sums ? figures() : !failure && el("p.hint.pulse", {}, "Adding up…");
  fill($("overview"), el("div", {}, el("h2", {}, "Where the money went"), failure && el("p.error", { role: "alert" }, failure), body));
}

const refresh = throttled(async () => {
  if (!isShown()) return;
  draw();
  try {
    [sums, failure] = [await api("GET", "overview"), null];
    do {
      draw();
      explained = await api("GET", "causes");
    } while (!explained.is_final && isShown());
  } catch ({ message }) {
    failure = message;
  }
  draw();
}, 1000);

const refreshTotal = throttled(async () => {
  const { dollars, known_dollars, requests } = await api("GET", "total");
  fill($("grand-total"), totalText(dollars, known_dollars));
  if (dollars !== sums?.total.dollars || requests !== sums?.total.requests) refresh();
}, 1000);

// The address says whether the overview is shown, so that Back and a reload keep to it.
const isInAddress = () => new URLSearchParams(location.search).has("overview");

function keepAddress() {
  if (isShown() === isInAddress() || !state.session) return;
  history.pushState(null, "", `?session=${encodeURIComponent(state.session)}${isShown() ? "&overview" : ""}`);
}

export function followAddress() {
  if (isShown() !== isInAddress()) announce(isInAddress() ? "overview" : "chat");
}

$("open-overview").addEventListener("click", () => announce("overview"));
addEventListener("popstate", followAddress);
on("view", () => (refresh(), queueMicrotask(keepAddress))); // Opening a session sets the address itself, first.
on("listed", refreshTotal);
