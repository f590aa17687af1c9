"""DeepEval: a test case for each request, and a metric that asks through its own OpenAI model class."""

import json
import sys
from pathlib import Path

from deepeval import evaluate
from deepeval.evaluate import AsyncConfig, CacheConfig, DisplayConfig
from deepeval.metrics import BaseMetric
from deepeval.models import GPTModel
from deepeval.test_case import LLMTestCase

url, path, at_once = sys.argv[1:]
judge, answers = GPTModel("gpt-4o-mini", base_url=f"{url}/v1", api_key="none"), []


class Judged(BaseMetric):
    __name__ = "Judged"

    def __init__(self, threshold=0.5):
        self.threshold = threshold

    def measure(self, test_case):
        raise NotImplementedError("only the async form is timed")

    async def a_measure(self, test_case, *_, **__):
        written, _ = await judge.a_generate(f"{test_case.input}\n\n{test_case.actual_output}")
        answers.append(json.loads(written))
        self.score, self.success = 1.0, True
        return self.score

    def is_successful(self):
        return self.success


cases = [
    LLMTestCase(input=system["content"], actual_output=user["content"])
    for system, user in map(json.loads, Path(path).read_text().splitlines())
]
evaluate(
    cases,
    [Judged()],
    async_config=AsyncConfig(max_concurrent=int(at_once), throttle_value=0),
    cache_config=CacheConfig(write_cache=False),
    display_config=DisplayConfig(show_indicator=False, print_results=False),
)
print(len(answers))
