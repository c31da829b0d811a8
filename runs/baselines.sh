#!/bin/sh
# Play the committed baselines' runs again, and write their board. Options, such as --jobs 2, are passed on.
set -eu
cd "$(dirname "$0")"
name=live-baselines-24h
rm -rf "$name.new"
floodgate run --tasks flood-v1-sample --mode live --agent baselines --out "$name.new" "$@" >/dev/null
rm -rf "$name.new"/*/transcripts "$name.new"/*/.lock "$name"  # these agents say nothing that index.json lacks
mv "$name.new" "$name"
floodgate board "$name" | tee "$name.md"
