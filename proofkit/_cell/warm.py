"""What is done once for all of a run's workers, by importing this module in the process that they are forked from."""

import pkgutil

from proofkit._cell import job
from proofkit._evidence import codec, events, journal
from proofkit._faults import calls, records, spills
from proofkit._processes import logs

pkgutil.resolve_name("proofkit._cell.worker:work")  # imports all that a cell needs

# What nearly every cell records.
codec.prepare(written=[records.CodeRoots, records.InjectedFault, records.Launched, calls.Span, job.Reached, logs.Log])
codec.prepare(written=[events.Check, events.Step, events.Exchange, events.Output, events.ServerEvent, journal.Port])
codec.prepare(written=[events.CommandEnd], read=[spills.Fence])
