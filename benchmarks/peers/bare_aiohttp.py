"""The floor: aiohttp alone, recording nothing."""

import asyncio
import json
import sys
from pathlib import Path

import aiohttp


async def main(url, path, at_once):
    conversations, answers = map(json.loads, Path(path).read_text().splitlines()), []

    async def work(session):
        for messages in conversations:
            body = {"model": "gpt-fake", "messages": messages}
            async with session.post(f"{url}/v1/chat/completions", json=body) as reply:
                answers.append(json.loads((await reply.json())["choices"][0]["message"]["content"]))

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(work(session) for _ in range(int(at_once))))
    print(len(answers))


asyncio.run(main(*sys.argv[1:]))
