#!/bin/sh
# Stands in for `bun` or `deno` on PATH, to tell the driver that a script started a runtime which has no hook.
printf '\n%s' @report@ 2>/dev/null >>@reports@
exec @program@ "$@"
