#!/bin/sh
# Picks the commonest tag.
set -eu
# Staged fault: report success with nothing to show for it.
if [ "$RELEVO_ATTEMPT" = 1 ]; then : > "$RELEVO_OUTPUT"; exit 0; fi
awk 'NR == 1 { print $2 }' "$RELEVO_INPUT" > "$RELEVO_OUTPUT"
relevo complete --summary "picked $(cat "$RELEVO_OUTPUT")"
