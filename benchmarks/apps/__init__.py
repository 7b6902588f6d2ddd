"""New bugs and noise in released apps: python -m benchmarks.apps FOLDER [APP...]."""
