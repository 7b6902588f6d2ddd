from proofkit._mcp.session import Allowance
from proofkit._mcp.session import McpSession as Lease

__all__ = ["Allowance", "Lease"]
