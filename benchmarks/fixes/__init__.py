"""Released fixes of failure handling, one to a module, for benchmarks/recall.py.

A module has:

- FAILS, what has to fail: a file, a peer, a client or a child;
- PINS: the registry, a broken release and a fixed one, as close as could be had, and what both sides need besides;
- FILES, the app. It may use the files of _shared/;
- happy_path(run), which names no fault. It is copied out alone, so it can use nothing else of its module;
- confirm(side), which causes the failure without proofkit, and returns BROKEN on one side and FIXED on the other.
"""
