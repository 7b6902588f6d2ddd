"""The guard, which keeps a page's connections on this machine."""
