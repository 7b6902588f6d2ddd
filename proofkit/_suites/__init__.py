"""Test runners: how to start them, and what they write. Proofs, sweeps and gates all run a suite through `Suite`."""
