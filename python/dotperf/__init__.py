"""Read Linux profiles as samples and tables, and count and sample events.

    with dotperf.open(".perf") as recording:
        for sample in recording.samples():
            print(sample.time_ns, sample.symbol)

The reference manual is __init__.pyi, beside this file.
"""

# Importing this package is meant to cost little, so its modules import the standard library's when they need them.
from ._errors import (
    BadInputError,
    Error,
    ForbiddenError,
    NotFoundError,
    RecordingWarning,
    UnsupportedError,
    UsageError,
    explain_import,
)

try:
    from ._core import Frame, Record, Sample
    from ._core import version as __version__
except ImportError as error:
    raise explain_import(error) from None

from ._live import Counts, EventList, Recorder, count, record
from ._recording import Recording, Samples, Stack, Stacks, open

__all__ = [
    "BadInputError",
    "Counts",
    "Error",
    "EventList",
    "ForbiddenError",
    "Frame",
    "NotFoundError",
    "Record",
    "Recorder",
    "Recording",
    "RecordingWarning",
    "Sample",
    "Samples",
    "Stack",
    "Stacks",
    "UnsupportedError",
    "UsageError",
    "__version__",
    "count",
    "open",
    "record",
]
