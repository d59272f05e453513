# The shell that runs the user's command sources this. It keeps our script in front of $mergejudge_program.

mergejudge_put_in_front() {
  set -- "$1" "$MERGEJUDGE_PLUGINS/$1_hook"
  case $PATH in *"$2:"*) PATH=${PATH%%"$2:"*}${PATH#*"$2:"} ;; esac
  set -- "$1" "$2" "$(command -v "$1" || :)"
  case $3 in /*)
    # A script of ours may be reading the file, in a command that runs in the background.
    { read -r mergejudge_real <"$2/real"; } 2>/dev/null && [ "$mergejudge_real" = "$3" ] || printf '%s\n' "$3" >"$2/real"
    PATH=$2:$PATH
  esac
}

chmod +x "$MERGEJUDGE_PLUGINS/${mergejudge_program}_hook/$mergejudge_program"
mergejudge_put_in_front "$mergejudge_program"
# The command may itself add the program to the PATH. Bash can look again before each of its steps.
# The last argument keeps the value of $_, and the redirection keeps this out of a trace.
if [ -n "${BASH_VERSION-}" ]; then
  mergejudge_trap="${mergejudge_trap-}mergejudge_put_in_front $mergejudge_program \"\$_\";"
  trap "{ $mergejudge_trap } 2>/dev/null" DEBUG
fi
