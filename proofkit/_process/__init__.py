"""Programs and sockets: the warden that outlives them, servers, ports and requests."""
