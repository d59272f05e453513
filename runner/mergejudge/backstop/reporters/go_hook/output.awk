# Turns the events of `go test -json` back into the text of `go test -v`.

!/^[{]"(Time|ImportPath|Action)":/ { print; fflush(); next }

match($0, /"Output":"/) {
  rest = substr($0, RSTART + RLENGTH)
  while (match(rest, /["\\]/)) {
    printf "%s", substr(rest, 1, RSTART - 1)
    if (substr(rest, RSTART, 1) == "\"") break
    escaped = substr(rest, RSTART + 1, 1)
    rest = substr(rest, RSTART + 2)
    if (escaped == "u") {
      printf "%s", character(substr(rest, 1, 4))
      rest = substr(rest, 5)
    } else if (escaped == "n") printf "\n"
    else if (escaped == "t") printf "\t"
    else if (escaped == "r") printf "\r"
    else if (escaped != "b" && escaped != "f") printf "%s", escaped
  }
  fflush()
}

# Beyond ASCII, Go escapes only line separators and invalid bytes.
function character(hex) {
  if (hex !~ /^00[0-7]/) return "?"
  return sprintf("%c", substr(hex, 3, 1) * 16 + index("123456789abcdef", substr(hex, 4, 1)))
}
