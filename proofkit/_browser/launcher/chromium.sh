#!/bin/sh
# What Playwright starts in place of Chromium. launch.py sets the variables.
exec "$PROOFKIT_LAUNCH_PYTHON" -I -S "${0%/*}/hand_over.py" "$PROOFKIT_LAUNCH_SOCKET" "$PROOFKIT_LAUNCH_CHROMIUM" "$@"
