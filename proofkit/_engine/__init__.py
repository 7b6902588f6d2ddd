"""From a scenario's path to a `Result`. run.py tells the whole story."""
