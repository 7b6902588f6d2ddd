"""Services that answer from a HAR file."""
