"""The languages whose functions can take faults."""

from proofkit._inject.node.runtime import NodeRuntime
from proofkit._inject.python.runtime import PythonRuntime
from proofkit._inject.runtime import Runtime

RUNTIMES: dict[str, Runtime] = {runtime.name: runtime for runtime in (PythonRuntime(), NodeRuntime())}
