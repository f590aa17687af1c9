"""How much of an undeclared rate limit the engine uses, through the real SDK, against the fake provider.

python -m benchmarks.rate_limits [--seconds 60] [--rates 5 40 500] [--kinds "small bucket" ...] [--runs 1 2]
"""

import argparse
import itertools
import math
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor

from tests.fakes.provider import FakeProvider, Status
from tests.models.harness import Judged
from tests.models.simulation import LIMITS

LATENCY_SECONDS = 0.15
LEAST_HELD, MOST_REFUSED = 0.9, 0.05


def measure(kind: str, rate: int, runs: int, retry_after: bool, seconds: int) -> tuple[str, bool]:
    """A row, and whether it meets the target. Each run is a process, and together they have just over enough to do."""
    wait, passed, refused = LIMITS[kind](rate, 0), [], []

    def limit(request: object) -> Status | None:
        left = wait(now := time.monotonic())
        (refused if left else passed).append(now)
        return Status(429, {"Retry-After": str(math.ceil(left))} if retry_after else {}) if left else None

    def latency(request: object) -> float:
        return 0 if refused and (not passed or refused[-1] > passed[-1]) else LATENCY_SECONDS

    items = math.ceil(rate * (seconds + 2) / runs)
    with (
        tempfile.TemporaryDirectory() as folder,
        FakeProvider(fault=limit, latency=latency, keep_requests=False) as fake,
    ):
        judged = [Judged(f"sqlite:///{folder}/{run}.db") for run in range(runs)]
        for process in [one.start(fake.profile(), items, max_cost=100) for one in judged]:
            process.communicate()
        lost = sum(items - len(one.items("answered")) for one in judged)
    through, turned_away = (sum(moment < passed[0] + seconds for moment in times) for times in (passed, refused))
    held, share = through / seconds / rate, turned_away / (through + turned_away)
    met = held >= LEAST_HELD and share < MOST_REFUSED and not lost
    case = f"{rate} | {kind} | {runs} | {'yes' if retry_after else 'no'}"
    return f"| {case} | {held:.1%} | {share:.1%} | {lost} | {'met' if met else 'missed'} |", met


def main() -> None:
    """Print a Markdown table. Slow cases mostly wait, so they run side by side."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--rates", type=int, nargs="+", default=[5, 40, 500])
    parser.add_argument("--kinds", nargs="+", choices=list(LIMITS), default=list(LIMITS))
    parser.add_argument("--runs", type=int, nargs="+", default=[1, 2], help="how many share the limit")
    parser.add_argument("--requests-a-second", type=int, default=500, help="in all the cases that run together")
    options = parser.parse_args()
    print("| Limit a second | Kind | Runs | Retry-After | Held | Refused | Lost | Target |\n" + "|---" * 8 + "|")
    missed = 0
    for rate in options.rates:
        with ProcessPoolExecutor(min(8, max(1, options.requests_a_second // rate))) as pool:
            rows = [
                pool.submit(measure, kind, rate, runs, (number + runs) % 2 == 0, options.seconds)
                for (number, kind), runs in itertools.product(enumerate(LIMITS), options.runs)
                if kind in options.kinds
            ]
            for row in rows:
                text, met = row.result()
                print(text, flush=True)
                missed += not met
    sys.exit(f"Rows that missed the target: {missed}" if missed else 0)


if __name__ == "__main__":
    main()
