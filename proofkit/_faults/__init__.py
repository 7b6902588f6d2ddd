"""Counted faults: finding their targets, the ledger, links, and the hooks that run inside the app."""
