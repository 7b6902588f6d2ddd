"""The driver's side of faults in Python apps."""
