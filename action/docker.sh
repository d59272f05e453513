# shellcheck shell=bash
# Gives the runner's container the Docker engine and the job's registry logins. Sourced after container.sh.

# Credential helpers are installed on the host, so the runner asks this loop for a login, through two pipes.
# The loop ends with this script's process, which becomes the runner's by exec.
run_credential_helpers() {
  local helper registry
  while kill -0 $$; do
    read -r -t 1 helper registry || continue
    printf %s "$registry" | timeout 60 "docker-credential-$helper" get | tr -d '\n' || true
    echo
  done
  rm -r "$MERGEJUDGE_DOCKER_HELPERS"
}

socket=/var/run/docker.sock
[[ ${DOCKER_HOST:-} != unix://* ]] || socket=${DOCKER_HOST#unix://}
container+=(--volume "$socket:/var/run/docker.sock" --group-add "$(stat -L -c %g "$socket")")

# A fork gets no logins, because it could name any private image and print its content.
docker_config=${DOCKER_CONFIG:-${HOME:-}/.docker}/config.json
if [[ -z $UNTRUSTED && -f $docker_config && -r $docker_config ]]; then
  # It is not passed as DOCKER_CONFIG, because the file may also choose a context, which the container does not have.
  MERGEJUDGE_DOCKER_CONFIG=$(realpath "$docker_config")
  export MERGEJUDGE_DOCKER_CONFIG
  pass MERGEJUDGE_DOCKER_CONFIG
  mount ro "$MERGEJUDGE_DOCKER_CONFIG"

  if grep --quiet --extended-regexp '"(credsStore|credHelpers)"' "$docker_config"; then
    MERGEJUDGE_DOCKER_HELPERS=$(mktemp -d "$RUNNER_TEMP/docker-helpers-XXXXXXXX")
    export MERGEJUDGE_DOCKER_HELPERS
    pass MERGEJUDGE_DOCKER_HELPERS
    mount rw "$MERGEJUDGE_DOCKER_HELPERS"
    mkfifo "$MERGEJUDGE_DOCKER_HELPERS"/{questions,answers}
    # The pipes are opened before the loop starts, so that the runner never finds them closed.
    { run_credential_helpers <&3 >&4 2>/dev/null & } \
      3<>"$MERGEJUDGE_DOCKER_HELPERS/questions" 4<>"$MERGEJUDGE_DOCKER_HELPERS/answers"
  fi
fi
