// A two-step conversation on Anthropic's JavaScript SDK, which takes its address and key from the environment.

import Anthropic from "@anthropic-ai/sdk";

const client = new Anthropic({ maxRetries: 0 });
const messages = [{ role: "user", content: "Umbrella in Oslo?" }];
const tools = [{ name: "get_weather", input_schema: { type: "object", properties: { city: { type: "string" } } } }];
const request = { model: process.argv[2], max_tokens: 100, messages, tools };

const { content } = await client.messages.create(request);
const result = { type: "tool_result", tool_use_id: content[0].id, content: "Rain." };
messages.push({ role: "assistant", content }, { role: "user", content: [result] });
console.log(await client.messages.stream(request).finalText());
