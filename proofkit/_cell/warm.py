"""What is done once for all of a run's workers, by importing this module in the process that they are forked from."""

import pkgutil

from proofkit._cell import job
from proofkit._evidence import codec, events, journal
from proofkit._faults import calls, records
from proofkit._processes import logs

pkgutil.resolve_name("proofkit._cell.worker:work")  # imports all that a cell needs

# What nearly every cell records. Twice, since cattrs empties its cache whenever it meets a new kind of tuple or dict.
for _ in range(2):
    codec.prepare([records.CodeRoots, records.InjectedFault, records.Launched, calls.Span, job.Reached])
    codec.prepare([events.Check, events.Step, events.Exchange, events.ServerEvent, journal.Port, logs.Log])
