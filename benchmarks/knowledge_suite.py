"""The whole built-in suite against its slowest case alone: `python -m benchmarks.knowledge_suite [--latency S]`."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from tests.fakes.provider import FakeProvider
from tests.folder import ProjectFolder
from tests.knowledge.scripted import scripted_profiles
from tests.knowledge.variants import run

SLOWEST_TRIED = 4


def cases_alone(folder, *evals):
    """Seconds to run the cases through the library, in a process that has its imports."""
    started = time.perf_counter()
    variant = run(folder, *evals, profile="good")
    assert variant.counts["pass"] == len(variant.results), variant.headline
    return time.perf_counter() - started, variant


def whole_command(folder, *evals):
    """Seconds for `gb knowledge`, from the start of its process to its end."""
    started = time.perf_counter()
    with folder.start("knowledge", *evals, "--profile", "good") as process:
        printed = process.communicate()
    assert process.returncode == 0, printed
    return time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--latency", type=float, default=1.0, help="seconds for each reply of the model")
    parser.add_argument("--samples", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as root, FakeProvider() as fake:
        folder = ProjectFolder(Path(root))
        folder.profiles(**scripted_profiles(fake))
        whole_command(folder, "simple_fact")  # makes the databases
        cases_alone(folder, "simple_fact")
        fake.latency = options.latency
        _, suite = cases_alone(folder)
        calls = sum(stage.calls for stage in suite.stages.values())
        print(f"{len(suite.results)} cases and {calls} calls, with {options.latency:g} s for each reply")
        slow = sorted(suite.results, key=lambda result: result.seconds)[-SLOWEST_TRIED:]
        slowest = max((result.title for result in slow), key=lambda title: cases_alone(folder, title)[0])
        timers = {"the cases": lambda *evals: cases_alone(*evals)[0], "the whole command": whole_command}
        for what, timer in timers.items():
            samples = [(timer(folder), timer(folder, slowest)) for _ in range(options.samples)]
            together, alone = map(statistics.median, zip(*samples, strict=True))
            print(f"{what}: suite {together:.1f} s, {slowest} alone {alone:.1f} s, ratio {together / alone:.2f}")


if __name__ == "__main__":
    main()
