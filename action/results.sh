#!/usr/bin/env bash
# Copies the cache's entries that the run used, for the merge queue. Reading an entry updates its modification time.
set -euo pipefail

mkdir "$SCRATCH/results"
[[ -d $CACHE_DIR/results-1 ]] || exit 0
find "$CACHE_DIR/results-1" -type f -newer "$SCRATCH/started" ! -name '*.*' -exec cp -t "$SCRATCH/results" {} +
