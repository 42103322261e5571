#!/bin/sh
set -eu
post() { curl -fsS -H "Authorization: Bearer $1" --data-binary @- "$URL$2"; }

while true; do
    card=$(echo '{"queue": "shout", "wait": "30s"}' | post "$TOKEN" /v1/claims)
    attempt=$(printf %s "$card" | jq -r '.[0].token // empty')
    [ -n "$attempt" ] || continue
    printf %s "$card" | jq '{summary: .[0].title | ascii_upcase}' | post "$attempt" /v1/attempt/complete
done
