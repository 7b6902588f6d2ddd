// Libraries that retry by themselves. Each asks its agent two things, and prints what the app would have seen.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { ChatAnthropic } from "@langchain/anthropic";
import { ChatOpenAI } from "@langchain/openai";
import { generateText } from "ai";

const options = { apiKey: "none", model: "m", maxRetries: 1 };
const withAi = (create) => (url, prompt) =>
  generateText({ model: create({ apiKey: "none", baseURL: `${url}/v1` })("m"), prompt, maxRetries: 1 });
const libraries = {
  "ai-openai": withAi(createOpenAI),
  "ai-anthropic": withAi(createAnthropic),
  "langchain-openai": (url, prompt) => new ChatOpenAI({ ...options, configuration: { baseURL: url } }).invoke(prompt),
  "langchain-anthropic": (url, prompt) => new ChatAnthropic({ ...options, anthropicApiUrl: url }).invoke(prompt),
};

async function converse([name, url]) {
  const ask = (prompt) =>
    libraries[name.split(" ")[0]](url, prompt).then(
      (answer) => answer.text,
      () => "failed",
    );
  return [name, [await ask("one"), await ask("two")]];
}

globalThis.AI_SDK_LOG_WARNINGS = false;
const seen = await Promise.all(Object.entries(JSON.parse(process.argv[2])).map(converse));
console.log(JSON.stringify(Object.fromEntries(seen)));
