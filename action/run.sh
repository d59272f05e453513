#!/usr/bin/env bash
# Runs the gate in the runner's image, with the checkout read-only.
set -euo pipefail
# shellcheck source=action/container.sh
source "$GITHUB_ACTION_PATH/action/container.sh"

# shellcheck source=action/models.sh
source "$GITHUB_ACTION_PATH/action/models.sh"

# The cap that init writes. A pull request should never be able to spend without a bound.
[[ -n $INPUT_MAX_COST$INPUT_MAX_TOKENS ]] || export INPUT_MAX_COST=5

INPUT_PASS_ENV=$(tr ', ' '\n' <<<"$INPUT_PASS_ENV")
while read -r name; do
  [[ -z $name ]] || pass "$name"
done <<<"$INPUT_PASS_ENV"

# The team's own job tested the checkout, and that is not the commit that is judged.
[[ -z $IN_SCRATCH || -z $INPUT_BACKSTOP_RESULT ]] || INPUT_BACKSTOP_RESULT=elsewhere
[[ -z $UNTRUSTED ]] || flags+=(--untrusted)
flag base only agent agent-model judge-model sandbox max-fix-attempts concurrency max-cost pass-env healed fail-on
flag check-dir tag checks-from-pr goal-file backstop-result backstop-junit shard trials max-tokens price
switch baseline fix repair
if is_true all; then flags+=(--all); fi

if [[ -n $INPUT_CACHE_DIR ]]; then
  # Entries are encrypted with the keys, so that a job without them cannot plant one.
  export MERGEJUDGE_CACHE_SECRET=${MERGEJUDGE_CACHE_SECRET:-$stored_keys}
  pass MERGEJUDGE_CACHE_SECRET
  mount rw "$INPUT_CACHE_DIR"
  flag cache-dir cache-size
  touch "$SCRATCH/started" # for results.sh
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
