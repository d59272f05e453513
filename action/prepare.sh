#!/usr/bin/env bash
# Gets the runner's image, makes folders outside the checkout, and names the artifact and the cache.
set -euo pipefail
# shellcheck source=action/container.sh
source "${BASH_SOURCE[0]%/*}/container.sh"

output() {
  printf '%s\n' "$@" >>"$GITHUB_OUTPUT"
}

digest() {
  printf '%s\n' "$@" | sha256sum | head -c 12
}

# A value that is neither true nor false is left for fetch to report.
is_on() {
  (is_true "$1") >/dev/null
}

options=()
[[ -z ${MERGEJUDGE_BASE_IMAGE:-} ]] || options+=(--build-arg "BASE_IMAGE=$MERGEJUDGE_BASE_IMAGE")
[[ $INPUT_AGENT_MODEL != *local:* && $INPUT_JUDGE_MODEL != *local:* ]] || options+=(--build-arg REQUIREMENTS=local)

# The token goes through stdin, so that it appears on no command line.
ask_github() {
  curl --fail --silent --location --max-time 20 --retry 2 --header @- --header "Accept: application/vnd.github$2" \
    "$GITHUB_API_URL/repos/$ACTION_REPOSITORY/$1" <<<"${GITHUB_TOKEN:+Authorization: Bearer $GITHUB_TOKEN}"
}

# A user who pins a commit wants nothing to change, so its release must be immutable.
release_of_commit() {
  local tag
  tag=v$(sed --quiet 's/^version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/pyproject.toml")
  [[ $(ask_github "releases/tags/$tag" +json) =~ \"immutable\":\ *true ]] &&
    [[ $(ask_github "commits/tags/$tag" .sha) == "$ACTION_REF" ]] && echo "$tag" && return
  echo "Building the image, because the action's commit is not the immutable release $tag." >&2
  return 1
}

# A release holds the default image, saved by its id, so that loading it changes no tag on this machine.
# It is not kept in the Actions cache, because a pull request's code can write there.
released_image() {
  local tag=$ACTION_REF
  [[ ${#options[@]} == 0 ]] || return 1
  [[ ! $ACTION_REF =~ ^[0-9a-f]{40}$ ]] || tag=$(release_of_commit) || return 1
  [[ $tag == v[0-9]* ]] || return 1
  curl --fail --silent --location --connect-timeout 10 --max-time 180 \
    "$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/$tag/image-$(uname -m).tar.gz" |
    docker load 2>/dev/null | grep --only-matching 'sha256:[0-9a-f]*$'
}

image=$(released_image) || image=$(docker build --quiet --network host "${options[@]}" "$GITHUB_ACTION_PATH")
run_dir=$(mktemp -d "$RUNNER_TEMP/mergejudge-XXXXXXXX")
mkdir "$run_dir-scratch"
output "image=$image" "run-dir=$run_dir" "scratch=$run_dir-scratch"

gate=mergejudge-$(digest "${INPUT_NAME:-}")
job=$(digest "${GITHUB_WORKFLOW:-}" "${GITHUB_JOB:-}" "${MATRIX:-}" "${INPUT_SHARD:-}")
if [[ -n ${INPUT_SHARD:-} ]]; then
  output "artifact=$gate-shard-$job"
else
  output "artifact=${run_dir##*/}"
fi

# The cache is used only if there is a secret to encrypt it with. Otherwise anyone could forge its entries.
secrets=${ANTHROPIC_API_KEY:-}${ANTHROPIC_AUTH_TOKEN:-}${OPENAI_API_KEY:-}${MERGEJUDGE_CACHE_SECRET:-}
secrets+=${ANTHROPIC_FOUNDRY_API_KEY:-}${AZURE_OPENAI_API_KEY:-}${AWS_BEARER_TOKEN_BEDROCK:-}
if is_on merge; then
  output merge=true "shards=$gate-shard-"
elif ! is_on no-cache && [[ ${HAS_KEY:-} == true || -n $secrets ]]; then
  cache_dir=$(realpath -m "${INPUT_CACHE_DIR:-$RUNNER_TEMP/mergejudge-cache}")
  mkdir -p "$cache_dir"
  # A saved cache cannot be changed, so each run has a key of its own, and restores the newest.
  output "cache-dir=$cache_dir" "cache-prefix=$gate-$job-" "cache-key=$gate-$job-$(date +%s)-${run_dir##*-}"
  output "results=$gate-results-$job"
fi
