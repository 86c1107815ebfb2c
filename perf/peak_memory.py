"""Usage: peak_memory.py FILE COMMAND... Writes its seconds, CPU seconds and peak kB (Linux)."""

import os
import sys
import time

start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
figures = f"{time.perf_counter() - start} {usage.ru_utime + usage.ru_stime} {usage.ru_maxrss}"
os.write(os.open(sys.argv[1], os.O_WRONLY), figures.encode())
sys.exit(os.waitstatus_to_exitcode(status))
