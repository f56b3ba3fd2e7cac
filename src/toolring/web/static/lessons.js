// The word with which each experiment ends: what went wrong, and which of the loop's four rules bears on it.

import { el } from "./dom.js";

const RULES = {
  1: "Every call gets a result with its id. A failure is a result too, marked as an error.",
  4: "The loop has a cap on steps, and reaching it is reported.",
};

const lesson = (wrong, rule, bearing) =>
  el(
    "section.lesson",
    { "aria-label": "What went wrong" },
    el("h3", {}, "What went wrong"),
    el("p", {}, wrong),
    el("p", {}, el("strong", {}, `Rule ${rule} of 4: ${RULES[rule]}`), " ", bearing),
  );

export const misspeltLesson = () =>
  lesson(
    "One call is left with no result, and one result answers no call. The API refuses this request, and every later one that repeats it.",
    1,
    "Keeping it would have prevented this: copy the id from the call, and never write it yourself.",
  );

/** `turn` holds the experiment's items, and `stop` is how it ended. `missing` is a sentence that says which tool the model lacked. */
export function missingToolLesson(missing, turn, stop) {
  const results = turn.filter(({ kind, parent }) => kind === "result" && !parent);
  if (stop === "stuck") {
    return lesson(`${missing} The model kept repeating itself, and never answered.`, 4, "The loop saw the repeats and stopped early. If each call had been a little different, the cap would have ended it.");
  }
  if (stop === "max_steps") {
    return lesson(`${missing} The model kept calling tools, and never answered.`, 4, "It is what prevented an endless loop, and an endless bill.");
  }
  if (results.some(({ error, text }) => error && text.includes("There is no tool called"))) {
    return lesson(
      `${missing} The model called a tool that it was not offered.`,
      1,
      "It prevented a broken conversation: the model read the error and could go on. With no result, the API would have refused the next request.",
    );
  }
  return lesson(
    `${missing} ${results.length ? "The model called other tools, and only what their results show was done." : `The model made no call, so nothing was done${stop === "done" ? ", whatever its answer says" : ""}.`}`,
    1,
    "No rule prevents a made-up answer, but this one lets you catch it: what has no call and no result did not happen.",
  );
}
