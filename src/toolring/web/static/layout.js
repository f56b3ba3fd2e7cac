// The panels' tabs, the views at phone width, and the theme.

import { announce, on } from "./api.js";
import * as Bill from "./bill.js";
import { $, el, fill } from "./dom.js";
import * as Files from "./files.js";
import * as Keys from "./keys.js";
import * as Tools from "./tools.js";

const PANELS = { Bill, Tools, Files, Keys };
const NAMES = Object.keys(PANELS);

function showPanel(chosen) {
  for (const name of NAMES) {
    $(`tab-${name}`).setAttribute("aria-selected", name === chosen);
    $(`tab-${name}`).tabIndex = name === chosen ? 0 : -1;
    $(`panel-${name}`).hidden = name !== chosen;
  }
  PANELS[chosen].refresh?.();
}

function showView(view) {
  document.body.dataset.view = view;
  for (const button of document.querySelectorAll(".views button")) button.setAttribute("aria-pressed", button.dataset.view === view);
  for (const panel of Object.values(PANELS)) panel.refresh?.();
  announce("view", view);
}

function arrowKeys({ key }, from) {
  const names = NAMES.filter((name) => $(`tab-${name}`).checkVisibility());
  const next = names.at((names.indexOf(from) + ({ ArrowRight: 1, ArrowLeft: -1 }[key] ?? 0)) % names.length);
  showPanel(next);
  $(`tab-${next}`).focus();
}

NAMES.forEach((name) => {
  const links = { id: `tab-${name}`, role: "tab", "aria-controls": `panel-${name}` };
  $("tabs").append(el("button", { ...links, onclick: () => showPanel(name), onkeydown: (event) => arrowKeys(event, name) }, name));
  $("panels").append(el("section", { id: `panel-${name}`, role: "tabpanel", "aria-labelledby": `tab-${name}` }, PANELS[name].node));
});
showPanel("Bill");

for (const button of document.querySelectorAll(".views button")) button.addEventListener("click", () => showView(button.dataset.view));
$("model").addEventListener("click", () => announce("inspect", "Keys"));
on("inspect", (name) => (showView("panel"), showPanel(name)));
on("panel", showPanel); // Without leaving the chat, at phone width.
on("overview", () => showView("overview"));
on("news", ({ read_only, frame }) => {
  const kept = frame ? ["Bill", "Files"] : ["Bill"]; // The others are about the user's own agent.
  if (read_only && kept.every((name) => $(`panel-${name}`).hidden)) showPanel("Bill");
});
on("chat", () => showView("chat"));
on("open", () => showView("chat"));
on("agent", ({ model }) => fill($("model"), model));
on("agent", ({ folder }) => (fill($("folder"), folder).hidden = !folder));
on("leave", () => ($("folder").hidden = true));

const root = document.documentElement;
root.style.colorScheme = localStorage.getItem("theme") ?? "";
$("theme").addEventListener("click", () => {
  const isDark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.style.colorScheme = isDark ? "light" : "dark"));
});
