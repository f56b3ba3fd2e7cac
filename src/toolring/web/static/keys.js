// Choose a provider and a model, and paste a key.

import { api, on, refreshAgent, state } from "./api.js";
import { el, fill, progressBar, toast } from "./dom.js";

const PROVIDERS = {
  anthropic: { label: "Claude", model: "claude-sonnet-5-6", variables: /^ANTHROPIC/ },
  openai: { label: "OpenAI", model: "gpt-6.2-sol", variables: /^OPENAI/ },
  gemini: { label: "Gemini", model: "gemini-4-hydrogen", variables: /^(GOOGLE|GEMINI)/ },
  "openai-chat": { label: "An OpenAI-compatible server", model: "", variables: /^OPENAI/, url: "http://127.0.0.1:8000/v1" },
  azure: { label: "Azure OpenAI", model: "", variables: /^AZURE/, url: "https://RESOURCE.openai.azure.com" },
  bedrock: { label: "Amazon Bedrock", model: "", variables: /^AWS/ },
  vertex: { label: "Vertex AI", model: "" },
  ollama: { label: "Ollama", model: "", variables: /^OLLAMA/, url: "http://127.0.0.1:11434" },
  local: { label: "The embedded model" },
};

const HOST_LABELS = { openrouter: "OpenRouter", groq: "Groq", deepseek: "DeepSeek", mistral: "Mistral", xai: "xAI", together: "Together" };

const provider = el("select", { id: "provider", onchange: suggest });
const model = el("input", { id: "model-name", required: true, spellcheck: "false", oninput: showPrice });
const url = el("input", { id: "base-url", type: "url", oninput: explain });
const key = el("input", { id: "key", type: "password", autocomplete: "off" });
const keyState = el("p.hint");
const loading = el("div", { role: "status" });
const keyless = el("div");
const field = (text, input) => el("div.field", {}, el("label", { for: input.id }, text), input);
const RATES = { input: "Input", output: "Output", cache_read: "Cache read", cache_write: "Cache write" };
const rates = Object.keys(RATES).map((name) => el("input", { id: `price-${name}`, name, inputmode: "decimal", autocomplete: "off" }));
const price = el(
  "fieldset.price",
  {},
  el("legend", {}, "Price, in dollars a million tokens"),
  rates.map((input) => field(RATES[input.name], input)),
  el("p.hint", {}, "Leave it empty to use the price list. A budget needs one or the other."),
);
const remote = el("div", {}, field("Base URL", url), field("Key", key), keyState, price);
const embedded = el("p.hint", {}, "A Hugging Face repository or a GGUF file. It is downloaded once (the default is 6.2 GB), runs on this machine and needs no key.");

export const node = el(
  "form.keys",
  { onsubmit: () => choose().then(() => toast(`Using ${state.agent.model}.`)) },
  field("Provider", provider), field("Model", model), remote, embedded,
  el("button.primary", {}, "Use this model"),
  keyless,
  loading,
);

/** The named hosts come from the server, which has the one list of them. */
function listProviders(hosts) {
  for (const [name, host] of Object.entries(hosts)) {
    PROVIDERS[name] = { label: HOST_LABELS[name] ?? name, model: host.model, url: host.url, variables: new RegExp(`^${host.variable}$`) };
  }
  fill(provider, Object.entries(PROVIDERS).map(([value, { label }]) => el("option", { value }, label)));
}

async function forget() {
  await api("DELETE", "key", { provider: provider.value, base_url: url.value });
  await refreshAgent();
  toast("The key is forgotten.");
}

const modelName = () => `${provider.value}:${model.value.trim()}`;

/** A price belongs to one model, and must not stay in the form of another. */
function showPrice() {
  for (const input of rates) input.value = state.agent.prices[modelName()]?.[input.name] ?? "";
}

async function choose() {
  const isLocal = provider.value === "local";
  const typed = Object.fromEntries(rates.map(({ name, value }) => [name, value]));
  await api("PUT", "model", { model: modelName(), base_url: isLocal ? "" : url.value, key: key.value || null, price: typed });
  key.value = "";
  await refreshAgent();
  url.value = state.agent.base_url; // What was typed may hold a key, which this form of it hides.
  explain();
}

function suggest() {
  model.value = provider.value === "local" ? state.agent.embedded : PROVIDERS[provider.value].model;
  url.value = key.value = "";
  showPrice();
  explain();
}

function explain() {
  const known = PROVIDERS[provider.value] ?? {};
  remote.hidden = provider.value === "local";
  embedded.hidden = !remote.hidden;
  url.placeholder = known.url ?? "The usual address";
  const address = url.value.trim().replace(/\/+$/, "");
  const pasted = state.agent.pasted_keys.some(([wire, where]) => wire === provider.value && where === address);
  const variable = !address && state.agent.environment_keys.find((name) => known.variables?.test(name));
  key.placeholder = pasted ? "A key is set" : variable ? `Using ${variable}` : "Paste a key";
  fill(
    keyState,
    "A key stays in the server's memory, is never shown again, and goes only to this address. ",
    pasted && el("button.link", { type: "button", onclick: forget }, "Forget this key"),
  );
}

let shown;
let timer;
on("agent", (agent) => {
  if (!provider.length) listProviders(agent.hosts);
  const chosen = JSON.stringify([agent.model, agent.base_url, agent.prices[agent.model]]);
  if (shown !== chosen) {
    shown = chosen;
    key.value = ""; // A key that was typed for one host must not stay in the form of another.
    [, provider.value, model.value] = agent.model.match(/^([^:]*):?(.*)/);
    url.value = agent.base_url;
    showPrice();
  }
  explain();
  fill(keyless, agent.keyless_fallbacks.map((name) => el("p.hint.warning", {}, `The fallback ${name} is left out, since it has no key. To give it one, use it with its key once, then choose ${agent.model} again.`)));
  fill(loading, agent.loading && (agent.loading.error ? el("p.error", {}, agent.loading.error) : progressBar(agent.loading)));
  clearTimeout(timer);
  if (agent.loading?.message) timer = setTimeout(() => refreshAgent().catch(() => {}), 400);
});
