# shellcheck shell=sh
test "$(count 'one two')" = 2
