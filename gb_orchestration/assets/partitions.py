"""Each eval's dynamic partitions, by run and by judge."""

from collections.abc import Iterable

import dagster as dg

from gb_orchestration.project import checked_name


class EvalPartitions:
    """The `run` and `judge` dimensions of one eval, and their product."""

    def __init__(self, eval_name: str) -> None:
        self._names = {"run": f"{eval_name}_runs", "judge": f"{eval_name}_judges"}
        self.runs = dg.DynamicPartitionsDefinition(name=self._names["run"])
        self.judges = dg.DynamicPartitionsDefinition(name=self._names["judge"])
        self.both = dg.MultiPartitionsDefinition({"run": self.runs, "judge": self.judges})

    def register(self, instance: dg.DagsterInstance, runs: Iterable[str] = (), judges: Iterable[str] = ()) -> None:
        """Add keys that are valid. Those already there are left."""
        for dimension, keys in (("run", runs), ("judge", judges)):
            if checked := list(dict.fromkeys(checked_name(key, dimension) for key in keys)):
                instance.add_dynamic_partitions(self._names[dimension], checked)


def partition_key(run: str, judge: str) -> dg.MultiPartitionKey:
    """The key of one (run, judge), which reads `judge|run`."""
    return dg.MultiPartitionKey({"run": run, "judge": judge})


def run_and_judge(key: str) -> tuple[str, str]:
    """The two halves of a key. They are checked again here, since the UI adds any text as a key."""
    judge, _, run = key.partition("|")
    return checked_name(run, "run"), checked_name(judge, "judge")
