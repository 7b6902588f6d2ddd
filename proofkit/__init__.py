"""Prove a pull request's failure handling: inject a counted defect at base and at head, and compare."""

from proofkit._agents.agent import Agent
from proofkit._cell.run import Run
from proofkit._errors import ProofkitError
from proofkit._processes.endpoint import Endpoint
from proofkit._requests.client import Response, Session
from proofkit._scenario.fault import Fault, Tap
from proofkit._scenario.proof import Proof, proof
from proofkit._scenario.target import Link
from proofkit._servers.command import Completed
from proofkit._servers.server import Server
from proofkit._version import __version__

__all__ = [
    "Agent",
    "Completed",
    "Endpoint",
    "Fault",
    "Link",
    "Proof",
    "ProofkitError",
    "Response",
    "Run",
    "Server",
    "Session",
    "Tap",
    "__version__",
    "proof",
]
