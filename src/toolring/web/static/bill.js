// A bar for each request, beside the causes and the results ranked by what they cost.

import { atLeast, totalText } from "./amounts.js";
import { announce, api, here, on, state, throttled } from "./api.js";
import { causeList, couldSave } from "./causes.js";
import { count, el, fill, money, number } from "./dom.js";
import { missTitle } from "./misses.js";
import { cards, spotlight, steps } from "./transcript.js";

const MOST_RESULTS = 50;
const MOST_CAUSES = 4;

export const node = el("div.bill");
let chosen = null;

function segment(kind, tokens, longest) {
  const part = el(`span.${kind}`);
  part.style.width = `${(100 * (tokens ?? 0)) / longest}%`;
  return part;
}

const showStep = (at) => steps.has(at) && (announce("chat"), spotlight(steps.get(at)));

function bar({ usage, new_tokens, resent_tokens, dollars, known_dollars, purpose, tier, at, cache_miss }, index, longest, priced) {
  const facts = `${number(new_tokens)} new, ${number(resent_tokens)} resent, ${number(usage?.cache_read_tokens)} from the cache`;
  const parts = [["resent", resent_tokens], ["new", new_tokens], ["cached", usage?.cache_read_tokens]];
  const missed = cache_miss ? `. ${missTitle(cache_miss)}. ${cache_miss.place}` : "";
  return el(
    cache_miss ? "li.missed" : "li",
    { title: `Request ${index + 1} (${tier ? `${purpose}, ${tier}` : purpose}): ${facts}; ${atLeast(dollars, known_dollars)}${missed}`, onclick: () => showStep(at), "data-step": steps.has(at) },
    el("span.hint", {}, index + 1),
    el("span.bar", { role: "img", "aria-label": facts + missed }, parts.map(([kind, tokens]) => segment(kind, tokens, longest))),
    el("span.amount", {}, priced ? atLeast(dollars, known_dollars) : number(usage?.input_tokens)),
  );
}

function savings({ saved_by_caching: caching, saved_by_trimming: trimming, saved_by_clearing: clearing, results }) {
  const cleared = results.filter((result) => result.cleared).length;
  return [
    caching > 0 && ` Caching saved ${money(caching)}.`,
    caching < 0 && ` Writing to the cache has cost ${money(-caching)} more than it has saved so far.`,
    trimming > 0 && ` Trimming saved about ${money(trimming)}.`,
    cleared > 0 && ` ${count(cleared, "old result")} ${cleared === 1 ? "was" : "were"} cleared.`,
    clearing > 0 && ` Clearing old results saved about ${money(clearing)}.`,
    clearing < 0 && ` Clearing old results has cost about ${money(-clearing)} more than it has saved so far.`,
  ];
}

/** What the known sum leaves out. */
function missing({ requests, left_out, is_estimate }) {
  const unpriced = requests.filter(({ usage, dollars, known_dollars }) => usage && dollars == null && !known_dollars);
  const partly = requests.filter(({ usage, dollars, known_dollars }) => usage && dollars == null && known_dollars);
  const uncounted = requests.filter(({ usage, dollars }) => !usage && dollars == null);
  const models = [...new Set(unpriced.map(({ model }) => model))].join(", ");
  const tokens = unpriced.reduce((sum, { usage }) => sum + usage.input_tokens + usage.output_tokens, 0);
  return [
    unpriced.length > 0 && `Not included: ${count(unpriced.length, "request")} (${count(tokens, "token")}) to ${models}, whose price is unknown. A price can be given with --price.`,
    partly.length > 0 && `Not included: a premium or a fee that is not listed, on ${count(partly.length, "request")}.`,
    uncounted.length > 0 && `Not included: ${count(uncounted.length, "request")} for which the provider reported no usage.`,
    is_estimate && "This is an estimate, at four bytes a token: the file has no usage.",
    ...left_out,
  ].map((text) => text && el("p.hint.warning", {}, text));
}

const headline = ({ total, known_total }) => (total === 0 ? "Free" : totalText(total, known_total));

function causesOf({ causes, known_total, requests }) {
  function linkTo({ kind, place }) {
    const worst = kind === "cache_miss" && requests.findLast(({ cache_miss, at }) => cache_miss?.place === place && steps.has(at));
    return worst && el("button.link", { onclick: () => showStep(worst.at) }, "Show the step");
  }
  const rest = causes.slice(MOST_CAUSES);
  const wasOpen = node.querySelector(".smaller")?.open;
  return causes.length > 0 && [
    el("h3", {}, "Causes, dearest first"),
    causeList(causes.slice(0, MOST_CAUSES), known_total, linkTo),
    rest.length > 0 && el("details.smaller", { open: wasOpen }, el("summary.hint", {}, count(rest.length, "smaller cause")), causeList(rest, known_total, linkTo)),
  ];
}

/** What the money went on or, where there is no price, the tokens. */
function shares(parts, priced) {
  const sizes = Object.entries(parts).map(([name, { known_dollars, tokens }]) => [name === "tools" ? "tool list" : name, priced ? known_dollars : tokens]);
  const whole = sizes.reduce((sum, [, size]) => sum + size, 0);
  const large = sizes.filter(([, size]) => size > whole / 200).sort((one, other) => other[1] - one[1]);
  return large.length > 0 && el("p.hint", {}, `Roughly: ${large.map(([name, size]) => `${name} ${Math.round((100 * size) / whole)}%`).join(", ")}.`);
}

/** Its arguments tell one call from another to the same tool. */
const given = (id) => cards.get(id)?.latest.arguments.map(([, value]) => value.slice(0, 60)).join(", ");

function draw(bill) {
  if (!bill.requests.length) {
    return fill(node, el("p.empty", {}, "No request yet. Each one resends the whole conversation, and you will see here what that costs."));
  }
  const priced = bill.known_total > 0;
  const longest = bill.requests.reduce((most, { usage }) => Math.max(most, usage?.input_tokens ?? 0), 1);
  const bars = bill.requests.map((request, index) => bar(request, index, longest, priced));
  const results = bill.results.slice(0, MOST_RESULTS);
  const rows = results.map((result) =>
    el(
      "button.result",
      { "data-call": result.call_id, onclick: () => choose(result.call_id) },
      el("span.what", {}, el("strong", {}, result.tool), " ", given(result.call_id)),
      el("span.hint", {}, `${count(result.tokens, "token")}, sent ${result.resends + 1}×`, result.trimmed && ", trimmed", result.cleared && ", then cleared"),
      el("span.amount", {}, priced ? atLeast(result.dollars, result.known_dollars) : count(result.billed_tokens, "token")),
    ),
  );

  function light() {
    const runs = results.find((result) => result.call_id === chosen)?.carried_by ?? [];
    node.classList.toggle("choosing", runs.length > 0);
    bars.forEach((one, index) => one.classList.toggle("lit", runs.some(([first, last]) => first <= index && index <= last)));
    rows.forEach((row) => row.setAttribute("aria-pressed", row.dataset.call === chosen));
  }

  function choose(id) {
    chosen = chosen === id ? null : id;
    light();
    spotlight(cards.get(chosen)?.node);
  }

  const key = (kind, text) => el("span", {}, el(`i.${kind}`), text);
  const old = node.querySelector(".bars");
  // It keeps to the newest bar, unless the reader has scrolled up.
  const scrolled = old && old.scrollHeight - old.scrollTop - old.clientHeight > 10 ? old.scrollTop : Infinity;
  const focused = node.contains(document.activeElement) && document.activeElement.dataset.call;
  fill(
    node,
    el("p.total", {}, el("strong", {}, headline(bill)), ` ${count(bill.requests.length, "request")}`),
    el("p.hint", {}, `${number(bill.usage.input_tokens)} tokens in, ${number(bill.usage.output_tokens)} out.`, savings(bill)),
    missing(bill),
    couldSave(Object.fromEntries(Object.entries(bill.could_save).map(([means, dollars]) => [means, { dollars, known_dollars: dollars }]))),
    el("p.legend", {}, key("resent", "resent"), key("new", "new"), key("cached", "cache hit"), bill.requests.some(({ cache_miss }) => cache_miss) && el("span.missed", {}, "miss")),
    el("ol.bars", { "aria-label": "Requests", tabindex: 0 }, bars),
    shares(bill.parts, priced),
    priced && state.readOnly !== "log" && el("p.hint", {}, `At 1,000 runs a day, that is ${bill.total == null ? "at least " : ""}${money(1000 * bill.known_total)} a day.`),
    causesOf(bill),
    rows.length > 0 && [el("h3", {}, "Results, dearest first"), el("p.hint", {}, "Estimated shares. Choose one to light up the requests that carried it."), el("div.results", {}, rows)],
    bill.results.length > rows.length && el("p.hint", {}, `These are the ${rows.length} dearest of ${count(bill.results.length, "result")}.`),
  );
  node.querySelector(".bars").scrollTop = Math.min(scrolled, node.querySelector(".bars").scrollHeight);
  rows.find((row) => row.dataset.call === focused)?.focus();
  light();
}

// The transcript shows the cache misses, so the bill is read even while its panel is hidden.
export const refresh = throttled(async () => {
  if (!state.session) return;
  const bill = await api("GET", here("/bill"));
  announce("bill", bill);
  if (node.checkVisibility()) draw(bill);
}, 500);

on("news", ({ start, items, running }) => (start === 0 || !running || items.some(({ kind }) => kind === "reply")) && refresh());
