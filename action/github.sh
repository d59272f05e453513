#!/usr/bin/env bash
# Runs a command that talks to GitHub. Its container has the token, but no model key and no access to Docker.
set -euo pipefail
# shellcheck source=action/container.sh
source "$GITHUB_ACTION_PATH/action/container.sh"

pass GITHUB_TOKEN GITHUB_API_URL GITHUB_SERVER_URL GITHUB_REPOSITORY GITHUB_SHA GITHUB_RUN_ID GITHUB_WORKFLOW_REF
pass GITHUB_EVENT_NAME GITHUB_EVENT_PATH GITHUB_OUTPUT GITHUB_STEP_SUMMARY GITHUB_JOB ACTION_REPOSITORY
mount ro "$GITHUB_EVENT_PATH"
mount rw "$GITHUB_OUTPUT" "$GITHUB_STEP_SUMMARY"

case $1 in
  fetch)
    mount ro "$GITHUB_WORKSPACE"
    mount rw "$SCRATCH" "$RUN_DIR"
    container+=(--workdir "$GITHUB_WORKSPACE")
    flags+=("$SCRATCH" --out "$RUN_DIR" --matrix "$MATRIX")
    flag pr sha
    pass "${!MERGEJUDGE_INPUT_@}"
    ;;
  publish)
    mount ro "$RUN_DIR"
    flags+=("$RUN_DIR" --run-url "$RUN_URL" --matrix "$MATRIX")
    flag name only fail-on pr sha loosened setup
    if is_true self-accept; then flags+=(--self-accept); fi
    ;;
esac

exec "${container[@]}" "$IMAGE" "$1" "${flags[@]}"
