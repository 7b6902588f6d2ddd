"""Recording a real ACP agent as a transcript."""
