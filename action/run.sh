#!/usr/bin/env bash
# Runs the gate in the runner's image, with the checkout read-only.
set -euo pipefail
# shellcheck source=action/container.sh
source "$GITHUB_ACTION_PATH/action/container.sh"

export ANTHROPIC_API_KEY=${INPUT_ANTHROPIC_API_KEY:-${ANTHROPIC_API_KEY:-}}
export OPENAI_API_KEY=${INPUT_OPENAI_API_KEY:-${OPENAI_API_KEY:-}}
pass ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_CUSTOM_HEADERS
pass OPENAI_API_KEY OPENAI_BASE_URL OPENAI_CUSTOM_HEADERS OPENAI_ORG_ID OPENAI_PROJECT_ID
pass MERGEJUDGE_OPENAI_TOKEN_FIELD HF_TOKEN HF_ENDPOINT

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
  export MERGEJUDGE_CACHE_SECRET=${MERGEJUDGE_CACHE_SECRET:-$ANTHROPIC_API_KEY${ANTHROPIC_AUTH_TOKEN:-}$OPENAI_API_KEY}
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

if [[ $INPUT_SANDBOX != local ]]; then
  socket=/var/run/docker.sock
  [[ ${DOCKER_HOST:-} != unix://* ]] || socket=${DOCKER_HOST#unix://}
  container+=(--volume "$socket:/var/run/docker.sock" --group-add "$(stat -L -c %g "$socket")")
fi

# exec, so that a cancelled job's signal reaches the runner.
exec "${container[@]}" "$IMAGE" run --out "$RUN_DIR" "${flags[@]}" -- "$ROOT"
