// The list of sessions, those of the command line included.

import { atLeast } from "./amounts.js";
import { announce, api, on, state, throttled, whileHere } from "./api.js";
import { $, dateAndTime, el, fill, reporting } from "./dom.js";

const LOOK_AGAIN = 5000; // Milliseconds. Another session may have begun to wait, in this process or another.
const WAITS = { approval: "Waits for approval", result: "Waits for an answer" };

let page = 0;
let shown = "";

function entry({ id, title, updated, running, waits_for, parent, dollars, known_dollars }) {
  const attributes = { "aria-current": id === state.session && "true", title: id, onclick: () => announce("open", id) };
  const details = [
    el("span", {}, title || id),
    el("small.when", {}, running ? "Running…" : dateAndTime(updated), el("span.amount", {}, atLeast(dollars, known_dollars))),
    parent && el("small", {}, `${id}, a fork of ${parent}`),
    waits_for && !running && el("small.warning", {}, WAITS[waits_for]),
  ];
  return el("li", {}, el("button", attributes, details));
}

function draw({ sessions, more }, text) {
  const list = $("session-list");
  const hadFocus = list.contains(document.activeElement) && document.activeElement.title;
  const nothing = text ? "No session's prompts hold those words." : "Your sessions will be listed here.";
  fill(list, sessions.length ? sessions.map(entry) : el("li.empty", {}, nothing));
  [...list.querySelectorAll("button")].find(({ title }) => title === hadFocus)?.focus();
  $("session-pages").hidden = !page && !more;
  const byCost = $("session-order").value === "cost";
  fill($("newer-sessions"), byCost ? "Dearer" : "Newer");
  fill($("older-sessions"), byCost ? "Cheaper" : "Older");
  $("newer-sessions").disabled = !page;
  $("older-sessions").disabled = !more;
}

const wanted = () => String(new URLSearchParams({ text: $("session-search").value.trim(), order: $("session-order").value, page }));

const refresh = throttled(async () => {
  const query = wanted();
  const found = await api("GET", `find?${query}`).catch((error) => {
    if (error.status !== 400) throw error;
    return { refusal: error.message };
  });
  announce("listed");
  const key = JSON.stringify([state.session, query, found]);
  if (query !== wanted() || key === shown) return;
  shown = key;
  if (found.refusal) fill($("session-list"), el("li.empty", {}, found.refusal));
  else if (page && !found.sessions.length) turnTo(page - 1);
  else draw(found, $("session-search").value.trim());
}, 400);

function turnTo(wantedPage) {
  page = Math.max(wantedPage, 0);
  $("session-list").scrollTop = 0;
  refresh();
}

export async function openNewSession() {
  announce("open", (await whileHere(api("POST", "sessions"))).id);
}

$("new-session").addEventListener("click", reporting(openNewSession));
$("session-search").addEventListener("input", () => turnTo(0));
$("session-order").addEventListener("change", () => turnTo(0));
$("newer-sessions").addEventListener("click", () => turnTo(page - 1));
$("older-sessions").addEventListener("click", () => turnTo(page + 1));
on("news", refresh);
addEventListener("focus", refresh);
setInterval(() => document.hidden || refresh(), LOOK_AGAIN);
