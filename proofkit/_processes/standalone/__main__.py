"""Starts a program of this package without importing proofkit, which needs site-packages."""

import importlib
import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(__file__)))
    importlib.import_module(f"standalone.{sys.argv[1]}").main()
