"""Usage: REPORT_FILE COMMAND... Runs the command and writes down what it used.

A child's peak memory starts at its parent's, so the parent has to be a small process such as this one.
"""

import json
import os
import signal
import sys
import time

LIMIT_SECONDS = 180
RSS_UNIT = 1 if sys.platform == "darwin" else 1024

if __name__ == "__main__":
    start = time.perf_counter()
    pid = os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(pid, signal.SIGKILL))
    signal.alarm(LIMIT_SECONDS)
    _, status, usage = os.wait4(pid, 0)
    wall = time.perf_counter() - start
    with open(sys.argv[1], "w") as report:
        json.dump(
            {"wall": wall, "cpu": usage.ru_utime + usage.ru_stime, "peak": usage.ru_maxrss * RSS_UNIT}, report
        )
    sys.exit(os.waitstatus_to_exitcode(status))
