"""What is done once for all the workers of a sweep, as warm.py does for every run."""

import pkgutil
import sys

from proofkit._evidence import codec, events
from proofkit._faults import records
from proofkit._secrets import Redactor

if sys.platform == "linux":
    pkgutil.resolve_name("proofkit._faults.system.system")

for _ in range(2):
    codec.prepare([records.TracedAccess, events.Aftermath, events.TestRun, events.CommandEnd])
    codec.prepare_reading([events.Step, events.ServerEvent, events.Breakage])
Redactor().record(events.Access("peer", "request", "localhost", "GET /"))
