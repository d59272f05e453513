#!/usr/bin/env bash
# Gets the runner's image, and makes empty folders outside the checkout for the run and for the scratch clone.
set -euo pipefail

options=()
[[ -z ${MERGEJUDGE_BASE_IMAGE:-} ]] || options+=(--build-arg "BASE_IMAGE=$MERGEJUDGE_BASE_IMAGE")
[[ $INPUT_AGENT_MODEL != local:* && $INPUT_JUDGE_MODEL != *local:* ]] || options+=(--build-arg REQUIREMENTS=local)

# A release holds the default image, saved by its id, so that loading it moves nobody's tag.
released_image() {
  [[ ${#options[@]} == 0 && $ACTION_REF == v[0-9]* ]] || return 1
  curl --fail --silent --location --connect-timeout 10 --max-time 180 \
    "$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$ACTION_REF/image-$(uname -m).tar.gz" |
    docker load 2>/dev/null | grep --only-matching 'sha256:[0-9a-f]*$'
}

image=$(released_image) || image=$(docker build --quiet --network host "${options[@]}" "$GITHUB_ACTION_PATH")
run_dir=$(mktemp -d "$RUNNER_TEMP/mergejudge-XXXXXXXX")
mkdir "$run_dir-scratch"
{
  echo "image=$image"
  echo "run-dir=$run_dir"
  echo "scratch=$run_dir-scratch"
  echo "artifact=${run_dir##*/}"
} >>"$GITHUB_OUTPUT"
