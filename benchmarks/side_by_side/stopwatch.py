"""stopwatch.py REPORT COMMAND...: runs the command, and writes its times and peak memory to REPORT.

A process of its own, because Linux counts a parent's memory into the peak of each child that it starts.
"""

import json
import resource
import subprocess
import sys
import threading
import time
from pathlib import Path

LIMIT_SECONDS = 600

if __name__ == "__main__":
    began = time.monotonic()
    process = subprocess.Popen(sys.argv[2:])
    # Not wait(timeout), which polls and so rounds short times up.
    limit = threading.Timer(LIMIT_SECONDS, process.kill)
    limit.daemon = True
    limit.start()
    code = process.wait()
    seconds = time.monotonic() - began
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    report = {
        "code": code,
        "began": began,
        "seconds": seconds,
        "processor_seconds": used.ru_utime + used.ru_stime,
        "peak_bytes": used.ru_maxrss * (1 if sys.platform == "darwin" else 1024),
    }
    Path(sys.argv[1]).write_text(json.dumps(report))
