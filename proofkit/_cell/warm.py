"""What is done once for all of a run's workers, by importing this module in the process that they are forked from."""

import pkgutil

from proofkit._cell import job
from proofkit._evidence import codec, events, journal
from proofkit._faults import calls, records
from proofkit._processes import logs

# What nearly every cell records.
codec.prepare([job.Reached, journal.Port, logs.Log, calls.Step, events.Check, events.Exchange, events.ServerEvent])
codec.prepare([records.AimedFault, records.CodeRoots, records.Launched])
pkgutil.resolve_name("proofkit._cell.worker:work")  # imports all that a cell needs
