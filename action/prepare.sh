#!/usr/bin/env bash
# Builds the runner's image, and makes an empty run folder outside the checkout.
set -euo pipefail

options=()
[[ -z ${MERGEJUDGE_BASE_IMAGE:-} ]] || options+=(--build-arg "BASE_IMAGE=$MERGEJUDGE_BASE_IMAGE")
[[ $INPUT_AGENT_MODEL != local:* && $INPUT_JUDGE_MODEL != local:* ]] || options+=(--build-arg REQUIREMENTS=local)

image=$(docker build --quiet --network host "${options[@]}" "$GITHUB_ACTION_PATH")
run_dir=$(mktemp -d "$RUNNER_TEMP/mergejudge-XXXXXXXX")
{
  echo "image=$image"
  echo "run-dir=$run_dir"
  echo "artifact=${run_dir##*/}"
} >>"$GITHUB_OUTPUT"
