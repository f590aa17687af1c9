"""Curator's OpenAI backend, with its own rate limits lifted."""

import json
import sys
from pathlib import Path

from bespokelabs import curator


class Judge(curator.LLM):
    def prompt(self, row):
        return row["messages"]

    def parse(self, row, response):
        return {"answer": json.dumps(json.loads(response))}


url, path, at_once = sys.argv[1:]
settings = {
    "base_url": f"{url}/v1",
    "api_key": "none",
    "max_concurrent_requests": int(at_once),
    "max_requests_per_minute": 10**8,
    "max_tokens_per_minute": 10**12,
}
rows = [{"messages": json.loads(line)} for line in Path(path).read_text().splitlines()]
# A model in its price list spares it a failed look-up for every reply.
print(len(Judge("gpt-4o-mini", backend="openai", backend_params=settings)(rows).dataset))
