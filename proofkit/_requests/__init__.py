"""One HTTP request to a server of the cell: how it is spelt, sent and answered."""
