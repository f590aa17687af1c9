"""An async loop over the OpenAI SDK with its aiohttp transport, recording nothing."""

import asyncio
import json
import sys
from pathlib import Path

import openai


async def main(url, path, at_once):
    conversations, answers = map(json.loads, Path(path).read_text().splitlines()), []

    async def work(client):
        for messages in conversations:
            reply = await client.chat.completions.create(model="gpt-fake", messages=messages)
            answers.append(json.loads(reply.choices[0].message.content))

    async with openai.AsyncOpenAI(
        base_url=f"{url}/v1", api_key="none", http_client=openai.DefaultAioHttpClient()
    ) as one:
        await asyncio.gather(*(work(one) for _ in range(int(at_once))))
    print(len(answers))


asyncio.run(main(*sys.argv[1:]))
