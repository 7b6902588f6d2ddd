"""Prove a pull request's failure handling: inject a counted defect at base and at head, and compare."""

# Each name is loaded on first use, so that a command or a cell pays only for what it needs.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from proofkit._agents.agent import Agent as Agent
    from proofkit._cell.observed import Observed as Observed
    from proofkit._cell.run import Run as Run
    from proofkit._engine.api import run as run
    from proofkit._engine.result import Result as Result
    from proofkit._errors import Cancelled as Cancelled
    from proofkit._errors import ProofkitError as ProofkitError
    from proofkit._errors import UsageError as UsageError
    from proofkit._evidence.verdict import CellResult as CellResult
    from proofkit._evidence.verdict import ProofVerdict as ProofVerdict
    from proofkit._evidence.verdict import Reason as Reason
    from proofkit._evidence.verdict import ReasonCode as ReasonCode
    from proofkit._faults.links import LinkEndpoint as LinkEndpoint
    from proofkit._processes.endpoint import Endpoint as Endpoint
    from proofkit._requests.client import Session as Session
    from proofkit._requests.response import Response as Response
    from proofkit._scenario.fault import Fault as Fault
    from proofkit._scenario.fault import Tap as Tap
    from proofkit._scenario.proof import Proof as Proof
    from proofkit._scenario.proof import proof as proof
    from proofkit._scenario.target import Child as Child
    from proofkit._scenario.target import Client as Client
    from proofkit._scenario.target import File as File
    from proofkit._scenario.target import Link as Link
    from proofkit._scenario.target import PageRequest as PageRequest
    from proofkit._scenario.target import Peer as Peer
    from proofkit._servers.command import Completed as Completed
    from proofkit._servers.databases import Database as Database
    from proofkit._servers.server import Server as Server
    from proofkit._standins.standins import Received as Received
    from proofkit._standins.standins import StandIn as StandIn
    from proofkit._version import __version__ as __version__
else:
    _MODULES = {
        "Agent": "_agents.agent",
        "Cancelled": "_errors",
        "CellResult": "_evidence.verdict",
        "Child": "_scenario.target",
        "Client": "_scenario.target",
        "Completed": "_servers.command",
        "Database": "_servers.databases",
        "Endpoint": "_processes.endpoint",
        "Fault": "_scenario.fault",
        "File": "_scenario.target",
        "Link": "_scenario.target",
        "LinkEndpoint": "_faults.links",
        "Observed": "_cell.observed",
        "PageRequest": "_scenario.target",
        "Peer": "_scenario.target",
        "Proof": "_scenario.proof",
        "ProofVerdict": "_evidence.verdict",
        "ProofkitError": "_errors",
        "Reason": "_evidence.verdict",
        "ReasonCode": "_evidence.verdict",
        "Received": "_standins.standins",
        "Response": "_requests.response",
        "Result": "_engine.result",
        "Run": "_cell.run",
        "Server": "_servers.server",
        "Session": "_requests.client",
        "StandIn": "_standins.standins",
        "Tap": "_scenario.fault",
        "UsageError": "_errors",
        "__version__": "_version",
        "proof": "_scenario.proof",
        "run": "_engine.api",
    }
    __all__ = list(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'proofkit' has no attribute {name!r}", name=name)
        return getattr(__import__(f"proofkit.{_MODULES[name]}", fromlist=[name]), name)

    def __dir__() -> list[str]:
        return __all__
