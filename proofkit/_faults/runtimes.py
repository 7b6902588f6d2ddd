"""The languages whose functions can take faults."""

from proofkit._faults.node.runtime import NodeRuntime
from proofkit._faults.python.runtime import PythonRuntime
from proofkit._faults.runtime import Runtime

RUNTIMES: dict[str, Runtime] = {runtime.name: runtime for runtime in (PythonRuntime(), NodeRuntime())}
BY_SUFFIX = {suffix: runtime for runtime in RUNTIMES.values() for suffix in runtime.suffixes}
