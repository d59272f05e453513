# shellcheck shell=bash
# What both of the runner's containers share. The host's network lets them reach endpoints on localhost, and the
# job's user owns what they write.
container=(docker run --rm --init --network host --user "$(id -u):$(id -g)" --cap-drop ALL --env HOME=/tmp)
flags=()

# By name, so that no value stands on a command line. An empty one stays out.
pass() {
  local name
  for name; do
    [[ -z $(printenv -- "$name") ]] || container+=(--env "$name")
  done
}

# Each line of an input becomes one use of the flag of that name.
flag() {
  local name variable line
  for name; do
    variable=INPUT_$(tr 'a-z-' 'A-Z_' <<<"$name")
    while read -r line; do
      [[ -z $line ]] || flags+=("--$name=$line")
    done <<<"${!variable}"
  done
}

pass HTTPS_PROXY HTTP_PROXY NO_PROXY https_proxy http_proxy no_proxy
