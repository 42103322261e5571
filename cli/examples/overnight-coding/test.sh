#!/bin/sh
# Runs each file of tests/ with all of lib/ loaded.
for test in tests/*.sh; do
    cat lib/*.sh "$test" | sh -e || { echo "$test failed"; exit 1; }
done
