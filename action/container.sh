# shellcheck shell=bash
# What all of the runner's containers share. The host's network lets them reach endpoints on localhost, and the
# job's user owns what they write.
container=(docker run --rm --init --network host --user "$(id -u):$(id -g)" --cap-drop ALL --env HOME=/tmp)
flags=()

# Passes variables by name, so that no value appears on a command line. Empty ones are skipped.
pass() {
  local name
  for name; do
    [[ -z $(printenv -- "$name") ]] || container+=(--env "$name")
  done
}

# Mounts each path at the same place as on the host. The first argument is ro or rw.
mount() {
  local path
  for path in "${@:2}"; do
    container+=(--volume "$path:$path:$1")
  done
}

input() {
  printenv "INPUT_$(tr 'a-z-' 'A-Z_' <<<"$1")"
}

# Each line of an input becomes one use of the flag of that name.
flag() {
  local name line
  for name; do
    while read -r line; do
      [[ -z $line ]] || flags+=("--$name=$line")
    done < <(input "$name")
  done
}

is_true() {
  case $(input "$1" | tr '[:upper:]' '[:lower:]') in
    true) return 0 ;;
    false | "") return 1 ;;
    *) echo "::error::The input $1 must be true or false." && exit 2 ;;
  esac
}

pass HTTPS_PROXY HTTP_PROXY NO_PROXY https_proxy http_proxy no_proxy

# A private certificate authority, as an Enterprise Server or a proxy may have.
if [[ -f ${SSL_CERT_FILE:-} ]]; then
  container+=(--volume "$SSL_CERT_FILE:/authorities.pem:ro")
  container+=(--env={SSL_CERT_FILE,REQUESTS_CA_BUNDLE,GIT_SSL_CAINFO}=/authorities.pem)
fi
