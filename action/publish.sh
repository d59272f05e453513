#!/usr/bin/env bash
# Posts the verdict. This container has the token, and neither the checkout, a model key nor the engine.
set -euo pipefail
# shellcheck source=action/container.sh
source "$GITHUB_ACTION_PATH/action/container.sh"

pass GITHUB_TOKEN GITHUB_API_URL GITHUB_SERVER_URL GITHUB_REPOSITORY GITHUB_SHA GITHUB_RUN_ID GITHUB_EVENT_NAME
pass GITHUB_EVENT_PATH GITHUB_OUTPUT GITHUB_STEP_SUMMARY
flag name fail-on

exec "${container[@]}" \
  --volume "$RUN_DIR:$RUN_DIR:ro" --volume "$GITHUB_EVENT_PATH:$GITHUB_EVENT_PATH:ro" \
  --volume "$GITHUB_OUTPUT:$GITHUB_OUTPUT" --volume "$GITHUB_STEP_SUMMARY:$GITHUB_STEP_SUMMARY" \
  "$IMAGE" publish "$RUN_DIR" --run-url "$RUN_URL" "${flags[@]}"
