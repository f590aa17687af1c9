// promptfoo as a library, with no cache, database or progress bar.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const promptfoo = createRequire(`${process.env.PEER_FOLDER}/`)("promptfoo");
const [url, path, atOnce] = process.argv.slice(2);
const conversations = readFileSync(path, "utf8").trim().split("\n").map((line) => JSON.parse(line));
const result = await promptfoo.evaluate(
  {
    prompts: [JSON.stringify([{ role: "system", content: "{{system}}" }, { role: "user", content: "{{user}}" }])],
    providers: [{ id: "openai:chat:gpt-4o-mini", config: { apiBaseUrl: `${url}/v1`, apiKey: "none" } }],
    tests: conversations.map(([system, user]) => ({ vars: { system: system.content, user: user.content } })),
  },
  { maxConcurrency: Number(atOnce), cache: false, showProgressBar: false },
);
console.log(result.results.map((one) => JSON.parse(one.response.output)).length);
