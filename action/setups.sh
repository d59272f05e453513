#!/usr/bin/env bash
# Says whether the run cached a new set-up. If so, it drops the unused ones, which every job would have to download.
set -euo pipefail

folder=$CACHE_DIR/setups-1
before=$SCRATCH/started # it lists the entries that were there
[[ -d $folder && -f $before ]] || exit 0
new=$(find "$folder" -type f ! -name '*.*' -printf '%f\n' | grep --invert-match --line-regexp --fixed-strings --file "$before") || true
[[ -n $new ]] || exit 0
find "$folder" -type f ! -name '*.*' ! -newer "$before" -delete
echo new=true >>"$GITHUB_OUTPUT"
