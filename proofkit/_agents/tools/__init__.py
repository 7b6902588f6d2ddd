"""A Model Context Protocol client. It is written on the standard library, so that no cell waits for an import."""
