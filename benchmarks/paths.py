"""Every command, endpoint and page, on runs of several sizes: `python -m benchmarks.paths [--tasks N...]`."""

import argparse
import json
import shlex
import sys

from benchmarks import harness, inputs
from benchmarks.harness import GB, fake_profile, fake_provider, scratch_project, timed
from benchmarks.pages import time_pages
from tests.fakes.provider import FakeProvider
from tests.knowledge import scripted

SMALL, MEDIUM, LARGE = 1200, 10_000, 100_000
TASKS_PER_REPEAT = 10_000  # the knowledge suite has a fixed size, so it grows by repeats
GRADE = "grade tasks.jsonl --run bench --judge fake"
HELP, RERUN = "--help", "grade, unchanged"
#: By name, in the order in which they run: the words after `gb`, and whether the command only reads.
COMMANDS = {
    HELP: ("--help", True),
    "init": ("init", False),
    "profiles": ("profiles", True),
    "grade --dry-run": (f"{GRADE} --dry-run", True),
    "grade": (GRADE, False),
    RERUN: (GRADE, False),
    "snapshot": ("snapshot tasks.jsonl --run copy", False),
    "replay, from the cache": ("replay copy --judge fake", False),
    "import": ("import bench verdicts.jsonl --judge recorded", False),
    "label": ("label bench labels.jsonl --random", False),
    "queue": ("queue bench -o queue.csv", True),
    "export .csv": ("export bench -o export.csv", True),
    "export .jsonl": ("export bench -o export.jsonl", True),
    "export .parquet": ("export bench -o export.parquet", True),
    "report": ("report bench", True),
    "report --json": ("report bench --json", True),
    "report -o .html": ("report bench -o report.html", True),
    "report --against": ("report bench --against copy", True),
    "gate": ("gate bench --candidate model-b --baseline model-a", True),
    "trace": ("trace bench task-7", True),
    "models add": ("models add tuned --dataset examples.jsonl --profile tuned", False),
    "training": ("training tuned --judge fake", False),
    "training, unchanged": ("training tuned --judge fake", False),
    "models": ("models", True),
    "knowledge --list": ("knowledge --list", True),
    "knowledge": ("knowledge --eval temporal --repeats {repeats}", False),
    "runs": ("runs", True),
}


def measure(count, seed, only):
    """Each command's timing and each route's, in one new project with this many tasks and training examples."""
    with fake_provider() as url, FakeProvider(chat=scripted.chat, keep_requests=False) as memory:
        profiles = {
            "fake": fake_profile(url),
            "tuned": fake_profile(url, "openai", "gpt-fake"),
            "memory": fake_profile(memory.url, "openai", "gpt-fake"),
        }
        with scratch_project(profiles) as project:
            settings = {"judge": "fake", "memory_profile": "memory"}
            (project / "resources" / "project.yaml").write_text(json.dumps(settings), encoding="utf-8")
            inputs.write_lines(project / "tasks.jsonl", inputs.tasks(count, seed))
            inputs.write_lines(project / "verdicts.jsonl", inputs.verdicts(count, seed))
            inputs.write_lines(project / "labels.jsonl", inputs.verdicts(count // 10, seed + 1))
            inputs.write_lines(project / "examples.jsonl", inputs.examples(count, seed))
            commands = {}
            for name, (words, _) in COMMANDS.items():
                if not only or words.split()[0] in only:
                    words = shlex.split(words.format(repeats=max(1, count // TASKS_PER_REPEAT)))
                    commands[name] = timed([GB, *words], project, statuses=(0, 1) if name == "gate" else (0,))
                    print(f"{count:,} tasks, {name}: {commands[name]}", file=sys.stderr)
                    if name in ("grade", RERUN) and (made := harness.stats(url)["requests"]) != 3 * count:
                        sys.exit(f"After `{name}`, {count:,} tasks had made {made:,} requests.")
            return commands, {} if only else time_pages(project)


def targets(commands):
    """The targets that the sizes measured can show. Each is held to the command that does worst."""
    if small := commands.get(SMALL):
        reading = [name for name in small if COMMANDS[name][1]]
        for names, most in (([HELP], 0.3), (reading, 1.5), ([RERUN], 4)):
            yield from _worst({name: small[name].seconds for name in names if name in small}, "s at 1,200 tasks", most)
    if large := commands.get(LARGE):
        yield from _worst({name: one.megabytes for name, one in large.items()}, "MB at 100,000 tasks", 1024)
    if large and (medium := commands.get(MEDIUM)):
        growth = {name: (large[name].seconds / LARGE) / (medium[name].seconds / MEDIUM) for name in large}
        yield from _worst(growth, "times the time per task at 100,000 as at 10,000", 1.2)


def _worst(figures, unit, most):
    for name, figure in figures.items():
        if figure > most or figure == max(figures.values()):
            yield f"gb {name}: {figure:.2f} {unit} (at most {most})", figure <= most


def main():
    """Measure each size, and print the tables and the targets."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, nargs="+", default=[SMALL, MEDIUM, LARGE])
    parser.add_argument("--seed", type=int, default=1, help="another seed gives other text")
    parser.add_argument("--only", nargs="+", metavar="COMMAND", help="with those that they need, and no pages")
    options = parser.parse_args()
    print(f"{harness.machine()}.")
    commands, pages = {}, {}
    for count in options.tasks:
        commands[count], pages[count] = measure(count, options.seed, options.only)
    sizes, last = [f"{count:,} tasks" for count in commands], options.tasks[-1]
    harness.print_heading("`gb`", *sizes, f"Peak MB at {last:,}")
    for name, timing in commands[last].items():
        harness.print_row(name, *(f"{its[name].seconds:.2f}" for its in commands.values()), f"{timing.megabytes:.0f}")
    if pages[last]:
        harness.print_heading("Route", *sizes)
        for name in pages[last]:
            harness.print_row(name, *(its[name] for its in pages.values()))
    return harness.report_targets(list(targets(commands)))


if __name__ == "__main__":
    sys.exit(main())
