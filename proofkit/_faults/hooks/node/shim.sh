#!/bin/sh
# Stands in for `node` on PATH, and puts the hook back where a script has replaced NODE_OPTIONS.
hook=@hook@
shims=@shims@
launch=@launch@

rest=:$PATH:
rest=${rest##*":$shims:"}
rest=${rest#:}
real=$(PATH=${rest%:} command -v node) || real=@node@

# Having this process id already, it has come back through a version manager's shim that searches PATH too.
[ "${PROOFKIT_NODE_SHIMMED-}" = $$ ] && PATH=${rest%:}

case "${NODE_OPTIONS-}" in
*"$hook"*) ;;
*) NODE_OPTIONS="$hook${NODE_OPTIONS:+ $NODE_OPTIONS}" ;;
esac
export NODE_OPTIONS PROOFKIT_LAUNCH="$launch" PROOFKIT_NODE_SHIMMED=$$
exec "$real" "$@"
