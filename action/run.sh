#!/usr/bin/env bash
# Runs the gate in the runner's image, with the checkout read-only.
set -euo pipefail
# shellcheck source=action/container.sh
source "$GITHUB_ACTION_PATH/action/container.sh"

export ANTHROPIC_API_KEY=${INPUT_ANTHROPIC_API_KEY:-${ANTHROPIC_API_KEY:-}}
export OPENAI_API_KEY=${INPUT_OPENAI_API_KEY:-${OPENAI_API_KEY:-}}
pass ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_CUSTOM_HEADERS
pass OPENAI_API_KEY OPENAI_BASE_URL MERGEJUDGE_OPENAI_TOKEN_FIELD HF_TOKEN HF_ENDPOINT

INPUT_PASS_ENV=$(tr ', ' '\n' <<<"$INPUT_PASS_ENV")
while read -r name; do
  [[ -z $name ]] || pass "$name"
done <<<"$INPUT_PASS_ENV"

# The team's own job tested the checkout, and that is not the commit that is judged.
[[ -z $IN_SCRATCH || -z $INPUT_BACKSTOP_RESULT ]] || INPUT_BACKSTOP_RESULT=elsewhere
[[ -z $UNTRUSTED ]] || flags+=(--untrusted)
flag base only agent agent-model judge-model sandbox max-fix-attempts concurrency max-cost pass-env healed fail-on
flag check-dir tag checks-from-pr goal-file backstop-result backstop-junit
switch baseline fix repair

# A shallow checkout borrows the base from the scratch clone.
export GIT_ALTERNATE_OBJECT_DIRECTORIES=$OBJECTS
pass GIT_ALTERNATE_OBJECT_DIRECTORIES GITHUB_WORKFLOW_REF
mount ro "$GITHUB_WORKSPACE" "$SCRATCH"
mount rw "$RUN_DIR"

if [[ $INPUT_SANDBOX != local ]]; then
  socket=/var/run/docker.sock
  [[ ${DOCKER_HOST:-} != unix://* ]] || socket=${DOCKER_HOST#unix://}
  container+=(--volume "$socket:/var/run/docker.sock" --group-add "$(stat -L -c %g "$socket")")
fi

# exec, so that a cancelled job's signal reaches the runner.
exec "${container[@]}" "$IMAGE" run --out "$RUN_DIR" "${flags[@]}" -- "$ROOT"
