"""What each tool adds to requests that take no time: `python -m benchmarks.overhead [--peers NAME...]`."""

import argparse
import statistics
import sys

from benchmarks import harness, inputs
from benchmarks.environments import PEERS, SCRIPTS
from benchmarks.harness import GB, fake_profile, fake_provider, scratch_project, timed
from tests.fakes.provider import FakeProvider

AT_ONCE = 64
SDK_LOOP, SYSTEMONE = "bare OpenAI SDK loop", "gb grade, systemone"
CHAT = {"provider": "openai", "model": "gpt-fake"}
ONE_ROUND = ("promptfoo", "pydantic-evals", "inspect", "deepeval")  # they take minutes, and no target names them
JUDGES = {
    SYSTEMONE: {},
    "gb grade, openai chat": CHAT,
    "gb grade, openai Decisions": CHAT | {"mode": "decisions"},
    "gb grade, anthropic": {"provider": "anthropic", "model": "claude-fake"},
}


def grade(url, fields, tasks_file):
    """Time `gb grade` in a new project."""
    with scratch_project({"fake": fake_profile(url, concurrency=AT_ONCE, **fields)}) as project:
        return timed([GB, "grade", tasks_file, "--run", "bench", "--judge", "fake"], project)


def ask(url, command, env, conversations_file, requests):
    """Time a script of `peers/` in a new folder."""
    with scratch_project() as folder:
        timing = timed([*command, url, conversations_file, str(AT_ONCE)], folder, env)
    if timing.output.split()[-1:] != [str(requests)]:
        sys.exit(f"{command[-1]} did not read {requests:,} answers. It printed:\n{timing.output[-2000:]}")
    return timing


def record_conversations(tasks_file, path):
    """Write the conversations that `gb grade` sends to a chat model, for the other tools to send."""
    with FakeProvider() as fake:
        grade(fake.url, CHAT, tasks_file)
    return inputs.write_lines(path, (request.body["messages"] for request in fake.requests))


def measure(count, peers, rounds):
    """Each tool's timings. The tools take turns, so that a slow spell of the machine falls on them all."""
    requests, timings = 3 * count, {}
    with scratch_project() as folder:
        tasks_file = inputs.write_lines(folder / "tasks.jsonl", inputs.tasks(count))
        asked = record_conversations(tasks_file, folder / "conversations.jsonl"), requests
        tools = [
            ("bare aiohttp loop", 0, ask, [sys.executable, SCRIPTS / "bare_aiohttp.py"], {}, *asked),
            (SDK_LOOP, 0, ask, [sys.executable, SCRIPTS / "bare_sdk.py"], {}, *asked),
            *((name, 0, grade, fields, tasks_file) for name, fields in JUDGES.items()),
            *((peer.name, peer.probes, ask, peer.command(), peer.env, *asked) for peer in peers),
        ]
        again = [tool for tool in tools if tool[0] not in ONE_ROUND]
        for name, probes, run, *arguments in tools + again * (rounds - 1):
            with fake_provider() as url:
                timings.setdefault(name, []).append(timing := run(url, *arguments))
                counted = harness.stats(url)
            if not counted["requests"] == counted["answered"] == requests + probes:
                sys.exit(f"{name} should have made {requests + probes:,} requests, and the provider counted {counted}.")
            print(f"{name}: {timing}", file=sys.stderr)
    return timings


def report(timings, peers):
    """Print the table and the targets, and return an exit status."""
    seconds = {name: statistics.median(one.seconds for one in its) for name, its in timings.items()}
    megabytes = {name: max(one.megabytes for one in its) for name, its in timings.items()}
    versions = {peer.name: f" {peer.version()}" for peer in peers}
    harness.print_heading("Tool", "Seconds", "Range", "CPU seconds", "Peak MB", "× SDK loop", "× gb on systemone")
    for name, its in timings.items():
        harness.print_row(
            name + versions.get(name, ""),
            f"{seconds[name]:.1f}",
            f"{min(one.seconds for one in its):.1f}–{max(one.seconds for one in its):.1f}",
            f"{statistics.median(one.cpu_seconds for one in its):.1f}",
            f"{megabytes[name]:.0f}",
            *(f"{seconds[name] / seconds[other]:.2f}" for other in (SDK_LOOP, SYSTEMONE)),
        )
    targets = []
    for name in JUDGES:
        ratio = seconds[name] / seconds[SDK_LOOP]
        targets.append((f"{name}: {ratio:.2f} times the SDK loop's time (at most 2)", ratio <= 2))
        targets.append((f"{name}: {megabytes[name]:.0f} MB (under 400)", megabytes[name] < 400))
        if "curator" in seconds:
            speed, least = seconds["curator"] / seconds[name], 2.5 if name == SYSTEMONE else 2
            targets.append((f"{name}: {speed:.2f} times Curator's speed (at least {least})", speed >= least))
    return harness.report_targets(targets)


def main():
    """Install the peers, and then start again where they can reach nothing but the fake provider."""
    names = [peer.name for peer in PEERS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", choices=names, default=names, help="by default, all")
    parser.add_argument("--tasks", type=int, default=1200, help="each makes 3 requests")
    parser.add_argument("--rounds", type=int, default=3, help="the median is reported")
    parser.add_argument("--offline", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    peers = [peer for peer in PEERS if peer.name in options.peers]
    if not options.offline:
        for peer in peers:
            peer.install()
        return harness.run_offline("benchmarks.overhead", "--offline", *sys.argv[1:])
    harness.bring_loopback_up()
    print(f"{3 * options.tasks:,} requests, {AT_ONCE} at once, median of {options.rounds}. {harness.machine()}.")
    return report(measure(options.tasks, peers, options.rounds), peers)


if __name__ == "__main__":
    sys.exit(main())
