"""Leaves out the settings of a test runner that cannot weaken the tests, so that editing them is free."""

import re
from typing import Any

from mergejudge.core.nested import at

# These change only what the runner prints.
_FOR_OUTPUT = re.compile(
    r"minversion|markers|console_output_style|log_cli|verbosity_\w+|colou?rs?|slow|diff|full-trace|verbose"
)
_OPTION_FOR_OUTPUT = re.compile(r"-(r=?[a-zA-Z]+|[qvl]+)|--(verbose|quiet|showlocals|(tb|color|durations)=\w+)")
# These can only make more tests fail, so adding them is free, and removing them is not.
_STRICT = re.compile(r"strict(_\w+)?|xfail_strict|forbid-?(only|pending)|check-?leaks|fail-?zero", re.IGNORECASE)
_STRICT_OPTION = re.compile(r"--strict(-markers|-config)?|-W=?error")
_OPTION_WITH_A_VALUE = re.compile(r"(?<!\S)(--tb|--color|--durations|-r|-W) (?=\w)")


def without_harmless(settings: Any, on_base: Any) -> Any:
    """For the settings of pytest, Jest or Mocha. `on_base` has the same runner's settings on the base branch."""
    if not isinstance(settings, dict):
        return settings
    kept = {}
    for key, value in settings.items():
        was = at(on_base, key)
        if key == "ini_options":
            kept[key] = without_harmless(value, was)
        elif key == "addopts":
            kept[key] = [each for each in _options(value) if not _is_harmless_option(each, was)] or None
        elif not (_FOR_OUTPUT.fullmatch(str(key)) or _is_newly_strict(str(key), value, was)):
            kept[key] = value
    return kept


def _is_newly_strict(key: str, value: Any, was: Any) -> bool:
    if key == "filterwarnings":
        return was is None and _words(value) == ["error"]
    return bool(_STRICT.fullmatch(key)) and not _is_on(was) and (_is_on(value) or value == was)


def _is_on(value: Any) -> bool:
    return " ".join(_words(value)).lower() in ("true", "t", "yes", "y", "on", "1")


def _is_harmless_option(option: str, on_base: Any) -> bool:
    is_new_and_strict = _STRICT_OPTION.fullmatch(option) and option not in _options(on_base)
    return bool(is_new_and_strict or _OPTION_FOR_OUTPUT.fullmatch(option))


def _options(value: Any) -> list[str]:
    return _OPTION_WITH_A_VALUE.sub(r"\1=", " ".join(_words(value))).split()


def _words(value: Any) -> list[str]:
    values = value if isinstance(value, list) else [] if value is None else [value]
    return [word for each in values for word in str(each).split()]
