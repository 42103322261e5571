# shellcheck shell=sh
greet Ada | grep -q 'Hello, Ada'
