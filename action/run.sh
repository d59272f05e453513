#!/usr/bin/env bash
# Runs the gate in the runner's image, with the checkout read-only.
set -euo pipefail
# shellcheck source=action/container.sh
source "$GITHUB_ACTION_PATH/action/container.sh"

switch() {
  case ${2,,} in
    "") ;;
    true) flags+=("--$1") ;;
    false) flags+=("--no-$1") ;;
    *) echo "::error::The input $1 must be true or false." && exit 2 ;;
  esac
}

export ANTHROPIC_API_KEY=${INPUT_ANTHROPIC_API_KEY:-${ANTHROPIC_API_KEY:-}}
export OPENAI_API_KEY=${INPUT_OPENAI_API_KEY:-${OPENAI_API_KEY:-}}
pass ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_CUSTOM_HEADERS
pass OPENAI_API_KEY OPENAI_BASE_URL MERGEJUDGE_OPENAI_TOKEN_FIELD HF_TOKEN HF_ENDPOINT

INPUT_PASS_ENV=$(tr ', ' '\n' <<<"$INPUT_PASS_ENV")
while read -r name; do
  [[ -z $name ]] || pass "$name"
done <<<"$INPUT_PASS_ENV"

flag only agent agent-model judge-model sandbox max-fix-attempts concurrency pass-env healed fail-on
flag backstop-result backstop-junit
switch baseline "$INPUT_BASELINE"
switch fix "$INPUT_FIX"

if [[ $INPUT_SANDBOX != local ]]; then
  socket=/var/run/docker.sock
  [[ ${DOCKER_HOST:-} != unix://* ]] || socket=${DOCKER_HOST#unix://}
  container+=(--volume "$socket:/var/run/docker.sock" --group-add "$(stat -L -c %g "$socket")")
fi

# exec, so that a cancelled job's signal reaches the runner.
exec "${container[@]}" \
  --volume "$GITHUB_WORKSPACE:$GITHUB_WORKSPACE:ro" --workdir "$GITHUB_WORKSPACE" --volume "$RUN_DIR:$RUN_DIR" \
  "$IMAGE" run --out "$RUN_DIR" "${flags[@]}" -- "${INPUT_PATH:-.}"
