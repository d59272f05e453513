#!/usr/bin/env bash
# Says whether the run cached a new set-up. If so, it drops those that the run did not use, which every job would download.
set -euo pipefail

folder=$CACHE_DIR/setups-1
before=$SCRATCH/started # it lists the entries that were there
[[ -d $folder && -f $before ]] || exit 0
new=$(find "$folder" -type f ! -name '*.*' -printf '%f\n' | grep --invert-match --line-regexp --fixed-strings --file "$before") || true
[[ -n $new ]] || exit 0
find "$folder" -type f ! -name '*.*' ! -newer "$before" -delete
echo new=true >>"$GITHUB_OUTPUT"
