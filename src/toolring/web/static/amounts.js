// Dollars of which a part may be unknown. What is unknown is never shown as zero.

import { money } from "./dom.js";

/** An amount or, where some of it has no price, the part that is known. */
export const atLeast = (dollars, known) => (dollars == null && known ? `≥ ${money(known)}` : money(dollars));

/** The same in words, for a total. */
export function totalText(dollars, known) {
  if (dollars != null) return money(dollars);
  return known ? `At least ${money(known)}` : "Cost unknown";
}
