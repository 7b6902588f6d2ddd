"""Stills: pictures that a page keeps showing."""
