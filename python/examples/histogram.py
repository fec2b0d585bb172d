"""histogram.py RECORDING EVENT FIELD: draws how a tracepoint's field is distributed, in powers of two.

For the sizes of a command's writes, record it with `-e syscalls:sys_enter_write`, and ask for the field `count`.
"""

import sys
from collections import Counter

import dotperf

path, event, field = sys.argv[1:]
with dotperf.open(path, event=event) as recording:
    buckets = Counter(sample.fields[field].bit_length() for sample in recording.samples())

for bits, count in sorted(buckets.items()):
    bar = "#" * (40 * count // max(buckets.values()))
    print(f"{2**bits // 2:>10} - {2**bits - 1:<10} {count:8} {bar}")
