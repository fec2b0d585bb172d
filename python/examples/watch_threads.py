"""watch_threads.py PID [SECONDS]: prints each thread of a running process as it starts and exits."""

import sys

import dotperf

pid, seconds = int(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else None

# The event "dummy" counts nothing, and only carries the records about tasks.
with dotperf.EventList("dummy", pid=pid, tasks=True) as events:
    print(f"watching {pid}", flush=True)
    for record in events.read(timeout=seconds):
        if record.type == "fork":
            print(f"{record.tid} started by {record.parent_tid}", flush=True)
        elif record.type == "exit":
            print(f"{record.tid} exited", flush=True)
            if record.tid == pid:
                break
