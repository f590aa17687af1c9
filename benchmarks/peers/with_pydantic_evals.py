"""pydantic-evals, whose task is one request through a Pydantic AI agent, as its own LLM judge makes."""

import json
import sys
from pathlib import Path

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_evals import Case, Dataset

url, path, at_once = sys.argv[1:]
agent = Agent(OpenAIChatModel("gpt-4o-mini", provider=OpenAIProvider(base_url=f"{url}/v1", api_key="none")))


async def judge(messages):
    system, user = (message["content"] for message in messages)
    return json.loads((await agent.run(user, instructions=system)).output)


dataset = Dataset(name="bench", cases=[Case(inputs=json.loads(line)) for line in Path(path).read_text().splitlines()])
print(len(dataset.evaluate_sync(judge, max_concurrency=int(at_once), progress=False).cases))
