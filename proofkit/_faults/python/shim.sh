#!/bin/sh
# Stands first on PATH, and puts the hook back for a script that runs `PYTHONPATH=src python …`.
hook=@HOOK@
shims=@SHIMS@
launch=@LAUNCH@

others=:$PATH:
while case $others in *":$shims:"*) true ;; *) false ;; esac; do
    others=${others%%":$shims:"*}:${others#*":$shims:"}
done
others=${others#:}
others=${others%:}
real=$(PATH=$others command -v "${0##*/}") || {
    echo "${0##*/}: not found" >&2
    exit 127
}

# A version manager's own shim may search PATH and come back here, without end.
if [ "$PROOFKIT_SHIMMED" = $$ ]; then PATH=$others; fi

case $PYTHONPATH in
"$hook" | "$hook":*) ;;
*) PYTHONPATH=$hook${PYTHONPATH:+:$PYTHONPATH} ;;
esac
export PYTHONPATH PROOFKIT_LAUNCH="$launch" PROOFKIT_SHIMMED=$$
exec "$real" "$@"
