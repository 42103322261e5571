#!/bin/sh
# Lists the notes on the topic.
set -eu
topic=$(cat "$RELEVO_INPUT")
echo "# This week: $topic" > "$RELEVO_OUTPUT"
# Staged fault: die with the file half written.
if [ "$RELEVO_ATTEMPT" = 1 ]; then kill -KILL $$; fi
grep -l "^tags:.* $topic" notes/*.md | sed 's/^/- /' >> "$RELEVO_OUTPUT"
