#!/bin/sh
# Lists the tags in the notes, commonest first.
set -eu
relevo milestone "counting the tags in the notes" --tool sort
sed -n 's/^tags: //p' notes/*.md | tr ' ' '\n' | sort | uniq -c | sort -k1,1nr -k2 |
    awk '{ print "- " $2 " (" $1 ")" }' > "$RELEVO_OUTPUT"
