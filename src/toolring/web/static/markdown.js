// A model's Markdown. The server renders it, with all of the model's own HTML escaped.

import { api, throttled } from "./api.js";
import { el } from "./dom.js";

const MOST_TEXTS = 20; // The server's limits for one request.
const LONGEST_TEXT = 120_000;
const PAUSE = 30;

let waiting = [];
let latest = { text: "", html: "" };

function show(node, html) {
  node.innerHTML = html;
  node.classList.remove("plain");
}

const renderWaiting = throttled(async () => {
  // Text that streams is drawn anew as it grows, and only its newest form needs rendering.
  waiting = waiting.filter(({ node, text }, at) => node.isConnected || !waiting[at + 1]?.text.startsWith(text));
  const batch = waiting.splice(-MOST_TEXTS); // The end of a conversation is what the reader sees first.
  if (waiting.length) renderWaiting();
  if (!batch.length) return;
  try {
    const rendered = await api("POST", "markdown", batch.map(({ text }) => text.toWellFormed()));
    batch.forEach(({ node }, at) => show(node, rendered[at]));
    latest = { text: batch.at(-1).text, html: rendered.at(-1) };
  } catch {
    for (const { node, text } of batch) node.replaceChildren(text), node.classList.add("plain");
  }
}, PAUSE);

/** Until it is rendered, a text that has grown looks as it last did, and any other is plain. */
export function markdown(text) {
  const node = el("div.markdown.plain", {}, text);
  if (text.length > LONGEST_TEXT) return node;
  if (latest.text && text.startsWith(latest.text)) show(node, latest.html);
  if (text !== latest.text && waiting.push({ node, text }) === 1) queueMicrotask(renderWaiting);
  return node;
}
