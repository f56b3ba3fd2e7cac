// Each cache miss, on the step whose request it was.

import { on } from "./api.js";
import { cureText } from "./causes.js";
import { count, el, money } from "./dom.js";
import { steps } from "./transcript.js";

const CAUSES = {
  tools: "the tools changed",
  system: "the system prompt changed",
  messages: "earlier messages changed",
  settings: "a setting changed",
  no_marks: "caching was not asked for",
  lookback: "the last mark was too far back",
  too_short: "the prompt is too short",
  expired: "the cache had expired",
  retry: "the request was sent again",
};

export const missTitle = ({ cause }) => (CAUSES[cause] ? `Cache miss: ${CAUSES[cause]}` : "Cache miss");

function note(miss) {
  const { dollars, tokens, place, cure } = miss;
  const extra = dollars == null ? "extra cost unknown" : `${money(dollars)} extra`;
  return el(
    "div.miss",
    {},
    el("p.head", {}, el("strong", {}, missTitle(miss)), el("span.amount", {}, tokens > 0 && `${count(tokens, "token")}, `, extra)),
    el("p", {}, place),
    cure && el("p.cure", {}, cureText(cure)),
  );
}

on("bill", ({ requests }) => {
  for (const { at, cache_miss } of requests) {
    const step = cache_miss && steps.get(at);
    if (step && !step.querySelector(":scope > .miss")) step.firstChild.after(note(cache_miss));
  }
});
