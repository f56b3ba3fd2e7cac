// The exact request and response of one step.

import { api, here } from "./api.js";
import { count, el, longText, openDialog } from "./dom.js";

/** Indents JSON text without parsing it, which would round large numbers. */
function indented(text) {
  if (text[0] !== "{") return text;
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.max(depth, 0))}`;
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => {
    if (!token.trim()) return ""; // Another program's JSON may have spaces of its own.
    if (token === "{" || token === "[") return depth++, token + line();
    if (token === "}" || token === "]") return depth--, line() + token;
    return token === "," ? token + line() : token === ":" ? ": " : token;
  });
}

const folded = (title, text) => el("details", {}, el("summary", {}, title), longText(text));

/** The headers and the tool list are the same at every step, so they are folded and the conversation shows. */
function requestSide({ url, headers, request }) {
  const head = Object.entries(headers).map(([name, value]) => `${name}: ${value}`);
  const body = indented(request);
  const tools = body.match(/^ {2}"tools": \[\n([^]*?)\n {2}\]/m)?.[1];
  return el(
    "section",
    {},
    el("h3", {}, "Request"),
    head.length ? folded(`POST ${url}`, head.join("\n")) : el("p.hint", {}, `POST ${url}`),
    tools && folded(`The tool list, ${count(tools.match(/^ {4}\{/gm)?.length, "item")}`, tools.replace(/^ {4}/gm, "")),
    longText(tools ? body.replace(tools, "    … folded above …") : body),
  );
}

/** A stream is hard to read, so the reply that it made comes first. */
function responseSide({ status, response }, reply) {
  const title = el("h3", {}, status ? `Response: ${status}` : "Response");
  if (!reply) return el("section", {}, title, longText(indented(response) || "There was none."));
  return el("section", {}, title, response && folded("As it came over the wire", response), el("p.hint", {}, "The reply, put together"), longText(indented(reply)));
}

function noteOn({ rebuilt, foreign, exchanges }) {
  if (rebuilt) return "This server did not see the step go by, so the request is rebuilt from the journal, and the reply is as stored.";
  if (foreign && exchanges.length) return "As it passed through the proxy, indented and with keys hidden. Headers are not kept.";
  if (foreign) return "Another program made this request, and this server has no copy of it. Here is the reply, as stored.";
  return `As it went over the wire, indented and with keys hidden.${exchanges.length > 1 ? ` It took ${exchanges.length} requests.` : ""}`;
}

function show(title, step) {
  const { reply, exchanges } = step;
  const pairs = exchanges.map((one) => el("div.exchange", {}, requestSide(one), responseSide(one, one === exchanges.at(-1) && reply)));
  openDialog(title, el("p.hint", {}, noteOn(step)), pairs.length ? pairs : reply && longText(indented(reply)));
}

export const openStep = async (index, title) => show(title, await api("GET", here(`/items/${index}`)));
export const openFailure = async () => show("The step that failed", await api("GET", here("/failure")));
