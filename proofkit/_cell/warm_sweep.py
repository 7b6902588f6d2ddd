"""What is done once for all the workers of a sweep, as warm.py does for every run."""

import codecs
import pkgutil
import sys

from proofkit._evidence import codec, events
from proofkit._faults import records
from proofkit._secrets import Redactor

if sys.platform == "linux":
    pkgutil.resolve_name("proofkit._faults.system.system")

codec.prepare(
    written=[records.TracedAccess, events.Aftermath, events.TestRun, events.Spared],
    read=[events.Step, events.ServerEvent, events.Breakage],
)
for encoding in ("ascii", "unicode_escape"):  # of the stacks that Python prints
    codecs.lookup(encoding)
Redactor().record(events.Access("peer", "request", "localhost", "GET /"))
