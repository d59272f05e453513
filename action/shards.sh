#!/usr/bin/env bash
# Reads run folders. Its container has no token, no model key and no access to Docker.
set -euo pipefail
# shellcheck source=action/container.sh
source "$GITHUB_ACTION_PATH/action/container.sh"

mount rw "$RUN_DIR"
case $1 in
  verdict) flags+=("$RUN_DIR") ;;
  merge)
    mount ro "$SCRATCH"
    container+=(--workdir "$SCRATCH")
    flags+=(shards --out "$RUN_DIR")
    ;;
esac

exec "${container[@]}" "$IMAGE" "$1" "${flags[@]}"
