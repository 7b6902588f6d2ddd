"""One cell: the `Run` that a scenario is handed, the worker process that calls it, and the launch of that worker."""
