"""Recordings of a page."""
