// What the money went on and what could be saved, for one bill or for many.

import { atLeast } from "./amounts.js";
import { count, el, money } from "./dom.js";

const WORTH_TELLING = 0.0001; // Dollars.

/** A bar from 0 to 1. Its size is set as a property, since the page's policy allows no style attribute. */
export function meter(share) {
  const bar = el("span");
  bar.style.width = `${100 * Math.min(share || 0, 1)}%`;
  return el("span.meter", { "aria-hidden": "true" }, bar);
}

/** A cure may name a command between backticks. */
export const cureText = (cure) => cure.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part));

/** `linkTo` gives a link to where a cause is at its worst, or nothing. */
export function causeList(causes, whole, linkTo) {
  function row(cause) {
    const { kind, what, place, cure, tokens, dollars, known_dollars } = cause;
    const amount = known_dollars || !tokens ? atLeast(dollars, known_dollars) : count(tokens, "token"); // Tokens rank what has no price.
    const share = whole > 0 ? known_dollars / whole : 0;
    return el(
      "li",
      { "data-kind": kind },
      el("p.head", {}, el("span", {}, what.replace(/,$/, "")), el("span.amount", {}, amount)),
      share > 0 && meter(share),
      kind === "cache_miss" && el("p.hint", {}, place),
      el("p.cure", {}, cureText(cure), " ", linkTo(cause)),
    );
  }
  return el("ol.causes", { "aria-label": "Causes" }, causes.map(row));
}

/** `savings` has, for each means, its `dollars` and `known_dollars`. */
export function couldSave(savings) {
  const worth = Object.entries(savings).filter(([, { known_dollars }]) => known_dollars >= WORTH_TELLING);
  if (!worth.length) return null;
  const each = worth.map(([means, { dollars, known_dollars }]) => el("li", {}, `${means[0].toUpperCase()}${means.slice(1)} could save ${dollars == null ? "at least" : "about"} `, el("strong", {}, money(known_dollars))));
  return el("div.could-save", {}, el("ul", {}, each), worth.length > 1 && el("p.hint", {}, "These overlap, so do not add them up."));
}
