"""hottest_each_second.py RECORDING: prints the function with the most samples in each second."""

import sys
from collections import Counter
from itertools import groupby

import dotperf

with dotperf.open(sys.argv[1]) as recording:
    for second, samples in groupby(recording.samples(), lambda sample: sample.time_ns // 10**9):
        counts = Counter(sample.symbol for sample in samples)
        symbol, count = counts.most_common(1)[0]
        print(f"{second:8} {count / sum(counts.values()):4.0%} {symbol!r}")
