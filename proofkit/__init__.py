"""Prove a pull request's failure handling: inject a counted defect at base and at head, and compare."""

from proofkit._agents.agent import Agent
from proofkit._cell.run import Run
from proofkit._errors import ProofkitError
from proofkit._process.command import Completed
from proofkit._process.endpoint import Endpoint
from proofkit._process.request import Response, Session
from proofkit._process.server import Server
from proofkit._spec.fault import Fault, Tap
from proofkit._spec.proof import Proof, proof
from proofkit._spec.target import Link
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
