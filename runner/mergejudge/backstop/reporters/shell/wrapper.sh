# What the scripts in front of cargo, bun and dotnet share. They source it first.

read -r real <"${0%/*}/real"
# A runner that a test starts reports nothing.
[ -d "${MERGEJUDGE_RESULTS-}" ] && [ -z "${MERGEJUDGE_IN_TEST-}${PYTEST_CURRENT_TEST-}" ] || exec "$real" "$@"

# Makes the folder $saved for this start of the runner $1.
begin() {
  export MERGEJUDGE_IN_TEST=1
  mkdir -p "$MERGEJUDGE_RESULTS/$1"
  saved=$MERGEJUDGE_RESULTS/$1/$(printf %06d $(ls "$MERGEJUDGE_RESULTS/$1" | wc -l))-$$
  mkdir "$saved"
  pwd -P >"$saved/folder"
}

# Runs a command, and then marks the end of its stderr. A process that a test leaves behind may keep the pipe open.
with_end_mark() {
  "$@"
  echo $? >"$saved/exit"
  echo "mergejudge-end-$$" >&2
}

# Saves its input up to that mark, and passes on the lines that do not start with $1.
save_output() {
  while IFS= read -r line; do
    case $line in *"mergejudge-end-$$") text=${line%"mergejudge-end-$$"} ;; *) text=$line ;; esac
    printf '%s\n' "$text" >&4
    case $text in "${1:-mergejudge-end}"*) ;; *) printf '%s\n' "$text" ;; esac
    [ "$text" = "$line" ] || break
  done 4>"$saved/output"
}

exit_as_the_runner() {
  exit "$(cat "$saved/exit" || echo 1)"
}
