"""What test runners write."""
