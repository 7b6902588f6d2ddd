"""Finding secrets, and taking them out of whatever is stored or printed."""
