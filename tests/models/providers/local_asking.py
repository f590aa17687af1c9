"""Asking the local provider several things at once."""

import asyncio

from gb_orchestration.models.calls import Chat
from gb_orchestration.models.provider import open_provider


def ask(profile, *requests):
    async def ask_all():
        provider = open_provider(profile)
        try:
            calls = [provider.chat(one) if isinstance(one, Chat) else provider.judge(one) for one in requests]
            return await asyncio.gather(*calls)
        finally:
            await provider.close()

    return asyncio.run(ask_all())
