"""Programs and sockets: the supervisor that outlives them, servers, ports and requests."""
