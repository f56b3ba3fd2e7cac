// A button for each MCP server that wants a login.

import { api, here, on, refreshAgent } from "./api.js";
import { $, el, fill, toast } from "./dom.js";

async function logIn(server) {
  // A browser lets a page open a tab only straight after a click, so the tab comes before its address.
  const tab = window.open();
  if (!tab) throw new Error("The browser blocked the tab for the login. Allow this page to open one.");
  tab.opener = null;
  let address;
  try {
    ({ address } = await api("POST", here("/login"), { server }));
  } finally {
    if (address) tab.location = address;
    else tab.close();
  }
  // The address tells this wait from an earlier one, which has ended with its login.
  if (address && (await api("POST", "login-end", { server, address })).done) toast(`Logged in to ${server}.`);
  await refreshAgent();
}

const offer = ({ name }) =>
  el("p", {}, el("span", {}, "The MCP server ", el("code", {}, name), " needs a login."), el("button.primary", { onclick: () => logIn(name), "aria-label": `Log in to ${name}` }, "Log in"));

on("agent", ({ failed_servers }) => fill($("logins"), failed_servers.filter(({ login }) => login).map(offer)));
