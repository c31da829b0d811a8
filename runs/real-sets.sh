#!/bin/sh
# Write the baselines' and operators' boards of the named sets given, or of all. JOBS is a number of processes.
# Only the boards are kept here, as a run holds the record's flows and releases.
set -eu
cd "$(dirname "$0")"
[ $# -gt 0 ] || set -- $(floodgate fetch | sed -n 's/^\([^ ][^ ]*\) .*/\1/p')
for name; do
    for mode in live plan; do
        board=$(floodgate board "$name" --mode "$mode" --against rule-curve --jobs "${JOBS:-1}")
        printf '%s\n' "$board" >"$name-$mode.md"
    done
done
cd .. && python -m scripts.readme_boards
