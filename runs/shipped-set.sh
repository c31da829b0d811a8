#!/bin/sh
# shipped-set.sh SET AGENT...: write the baselines' board of a shipped set, and these agents' entries in results/.
# JOBS is a number of processes.
set -eu
cd "$(dirname "$0")/.."
name=$1 && shift
played=runs/$name-baselines
floodgate run --tasks "$name" --mode live --agent baselines --out "$played" --jobs "${JOBS:-1}" >/dev/null
floodgate board "$played" --against scenario-optimal >"runs/$name.md"
rm -rf "results/$name"
for agent; do floodgate results --add "$played/$agent"; done
rm -rf "$played"
