// Another program's session: what the header says that it ran on, and what stands in place of the composer.

import { fork, on, state } from "./api.js";
import { $, el, fill } from "./dom.js";

const models = new Set(); // Those that replied in this session, the latest last.
let shown = "";

/** The model's button names the one that the next prompt would go to, which need not be the one that replied. */
function showModels() {
  const names = [...models];
  const differs = names.length > 0 && state.agent && names.at(-1) !== state.agent.model;
  fill($("ran-on"), state.readOnly ? names.join(", ") : differs && `Ran on ${names.at(-1)}.`);
  $("ran-on").title = $("ran-on").textContent;
}

function notice({ read_only, file }) {
  if (read_only === "log") return el("p", {}, "Read only: the log ", el("code", {}, file), ".");
  if (read_only !== "watched") return null;
  return [
    el("p", {}, "Read only: this is another program's conversation. A fork is your own copy, and runs on toolring's agent with your keys."),
    el("button", { onclick: () => fork({}) }, "Fork"),
  ];
}

on("news", (news) => {
  if (news.start === 0) models.clear();
  for (const { kind, parent, model } of news.items) {
    if (kind === "wiped") models.clear();
    if (kind !== "reply" || parent || !model) continue;
    models.delete(model);
    models.add(model);
  }
  showModels();
  const key = JSON.stringify([news.read_only, news.file]);
  if (key === shown) return;
  shown = key;
  if (news.read_only) document.body.dataset.readOnly = news.read_only;
  else delete document.body.dataset.readOnly;
  fill($("read-only"), notice(news));
});
on("agent", showModels);
on("leave", () => (models.clear(), showModels()));
