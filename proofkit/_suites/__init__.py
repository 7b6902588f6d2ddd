"""Test runners: how to start them, and what they write. Gates and `run.tests` both use this."""
