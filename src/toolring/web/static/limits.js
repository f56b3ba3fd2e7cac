// The fields for a turn's limits. The server holds the values, and each field sends only its own.

import { api, on, refreshAgent, saveLimitsWith } from "./api.js";
import { $, fill, reporting } from "./dom.js";

const FIELDS = { max_steps: $("max-steps"), max_cost: $("budget") };
const unsaved = new Set(); // The limits whose field holds text that the server has not accepted.
const refusals = {}; // By limit: why the server last refused it.

async function save(name) {
  const field = FIELDS[name];
  const typed = field.value;
  try {
    await api("PUT", "limits", { [name]: typed });
  } catch (error) {
    field.setAttribute("aria-invalid", "true");
    refusals[name] = error.message;
    throw new Error(error.message); // Without its status, so that a card does not show it as its own refusal.
  }
  field.removeAttribute("aria-invalid");
  if ($("toast").textContent === refusals[name]) fill($("toast")); // It would seem to be about the corrected value.
  if (field.value === typed) unsaved.delete(name);
  await refreshAgent();
}

saveLimitsWith(() => Promise.all([...unsaved].map(save)));

for (const [name, field] of Object.entries(FIELDS)) {
  const saveEdit = reporting(() => unsaved.has(name) && save(name));
  field.addEventListener("input", () => unsaved.add(name));
  field.addEventListener("change", saveEdit);
  field.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault(); // Enter would submit the form, and so send the prompt.
    saveEdit();
  });
}

on("agent", (agent) => {
  for (const [name, field] of Object.entries(FIELDS)) {
    const text = String(agent[name] ?? "");
    if (!unsaved.has(name) && field.value !== text) field.value = text;
  }
});
