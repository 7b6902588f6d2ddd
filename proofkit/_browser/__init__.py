"""The browser: pages that stay on this machine, stills and recordings."""
