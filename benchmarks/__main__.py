"""Runs the benchmarks, one after another: `python -m benchmarks [NAME...]`. Each also runs alone, with options."""

import argparse
import subprocess
import sys

from benchmarks.harness import ROOT

NAMES = ("overhead", "paths", "rate_limits", "report", "knowledge_suite", "local_judge")

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; by default all")
names = parser.parse_args().names or NAMES
if unknown := [name for name in names if name not in NAMES]:
    parser.error(f"there is no benchmark named {unknown[0]}. Choose from {', '.join(NAMES)}")
failed = []
for name in names:
    print(f"\n## {name}\n", flush=True)
    if subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], cwd=ROOT, check=False).returncode:
        failed.append(name)
sys.exit(f"\nFailed, or missed a target: {', '.join(failed)}" if failed else 0)
