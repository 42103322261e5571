#!/bin/sh
# Makes each note of the outline a section.
set -eu
{
    head -n 1 "$RELEVO_INPUT"
    sed -n 's/^- //p' "$RELEVO_INPUT" | while read -r note; do
        echo
        sed -e '/^tags: /d' -e 's/^# /## /' "$note"
    done
} > "$RELEVO_OUTPUT"
