# shellcheck shell=sh
count() { echo "$1" | awk '{ print NF }'; }
