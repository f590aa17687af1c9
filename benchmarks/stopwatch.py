"""Runs a command, and writes its figures to a file.

Linux counts the memory of a process from that of its parent, so the parent has to be this small.
"""

import os
import sys
import time

figures, *command = sys.argv[1:]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
seconds = time.perf_counter() - started
with open(figures, "w") as file:  # noqa: PTH123
    print(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
