#!/usr/bin/env bash
# Runs the gate in the runner's image, with the checkout read-only.
set -euo pipefail
# shellcheck source=action/container.sh
source "$GITHUB_ACTION_PATH/action/container.sh"

# shellcheck source=action/models.sh
source "$GITHUB_ACTION_PATH/action/models.sh"

# The fetch step made these two lists from the inputs. Each has one item per line.
mapfile -t flags <<<"$INPUT_FLAGS"
while read -r name; do
  [[ -z $name ]] || pass "$name"
done <<<"$INPUT_PASS_ENV"

if [[ -n $INPUT_CACHE_DIR ]]; then
  # Entries are encrypted with the keys, so that a job without them cannot forge one.
  export MERGEJUDGE_CACHE_SECRET=${MERGEJUDGE_CACHE_SECRET:-$stored_keys}
  pass MERGEJUDGE_CACHE_SECRET
  mount rw "$INPUT_CACHE_DIR"
  flags+=("--cache-dir=$INPUT_CACHE_DIR")
  # For results.sh and setups.sh.
  ls "$INPUT_CACHE_DIR/setups-1" >"$SCRATCH/started" 2>/dev/null || true
else
  flags+=(--no-cache)
fi

# A shallow checkout borrows the base from the scratch clone.
export GIT_ALTERNATE_OBJECT_DIRECTORIES=$OBJECTS
pass GIT_ALTERNATE_OBJECT_DIRECTORIES GITHUB_ACTIONS GITHUB_WORKFLOW_REF GITHUB_JOB
mount ro "$GITHUB_WORKSPACE" "$SCRATCH"
mount rw "$RUN_DIR"

# shellcheck source=action/docker.sh
[[ $INPUT_SANDBOX == local ]] || source "$GITHUB_ACTION_PATH/action/docker.sh"

# exec, so that a cancelled job's signal reaches the runner.
exec "${container[@]}" "$IMAGE" run --out "$RUN_DIR" "${flags[@]}" -- "$ROOT"
