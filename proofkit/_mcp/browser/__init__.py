"""The session's browsers. Each lives in a worker under a supervisor, so it can neither hang nor outlive the server."""
