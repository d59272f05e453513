"""The computed assertions. Their evidence becomes a critique, so it never repeats the text looked for."""

import json
import re
import time
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import PurePosixPath

from mergejudge.domain import Input, Mark, Matcher, Work
from mergejudge.suites import patterns
from mergejudge.text import some

EMPTY = "The work is empty: there is no reply, and no file was written."
_TRANSCRIPT = "transcript.md"  # other runners write the session there
_GLOB = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
_Finding = tuple[bool | None, str]


def compute(matcher: Matcher, work: Work, inputs: Sequence[Input]) -> tuple[Mark, str]:
    if matcher.negated and work.empty and matcher.test != "skill":
        return "fail", EMPTY
    try:
        holds, evidence = _in_files(matcher, work, inputs) if matcher.path else _in_the_session(matcher, work)
    except TimeoutError:
        return "unknown", f"The pattern needs more than {patterns.SECONDS} s on this work. Simplify it."
    return "unknown" if holds is None else "pass" if holds else "fail", evidence


def _in_the_session(matcher: Matcher, work: Work) -> _Finding:
    if matcher.test == "finished":
        is_done = not (work.empty or work.hit_turn_limit)
        return is_done != matcher.negated, f"The agent {'finished' if is_done else 'did not finish'} its work."
    if matcher.test in ("tool", "skill"):
        used, verb = (work.tools, "call") if matcher.test == "tool" else (work.loaded, "load")
        found = [name for name in matcher.operands if name in used]
        holds = not found if matcher.negated else bool(found) if matcher.any_will_do else found == matcher.operands
        named = found if holds != matcher.negated else [name for name in matcher.operands if name not in found]
        return holds, f"The agent {f'{verb}ed' if holds != matcher.negated else f'did not {verb}'} {some(named)}."
    return _in_texts(matcher, [("The reply", lambda: (matcher.whole and work.last_message) or work.said)])


def _in_files(matcher: Matcher, work: Work, inputs: Sequence[Input]) -> _Finding:
    path, fits = matcher.path, _fitting(matcher)
    files: dict[str, Callable[[], bytes]] = {
        found.path: found.source.read_bytes
        for found in inputs
        if not (matcher.written_only or found.from_skill or found.path in work.deleted)
    }
    files |= {name: partial(bytes, content) for name, content in work.files.items()}
    named = sorted(filter(fits, files))
    if path == _TRANSCRIPT and not named and not matcher.written_only and matcher.test == "text":
        return _in_texts(matcher, [("The work", lambda: "\n".join([work.said, *map(_text, work.files.values())]))])
    places = {path, *map(str, PurePosixPath(path).parents)}
    hidden = next((place for place in work.left_out if place in places or fits(place)), None)
    if matcher.test in ("exists", "folder"):
        folders = {*work.folders, *(str(parent) for name in files for parent in PurePosixPath(name).parents)} - {"."}
        # A pattern such as docs/* asks for files.
        found = [
            *(named if matcher.test == "exists" else []),
            *(f for f in sorted(folders) if fits(f) and (matcher.test == "folder" or "*" not in path)),
        ]
        if found or not hidden:
            absent = f"The file {path} was not written or changed." if matcher.written_only else f"There is no {path}."
            return bool(found) != matcher.negated, f"{found[0]} exists." if found else absent
    elif named:
        holds, evidence = _in_texts(
            matcher, [(name, partial(lambda name: _text(files[name]()), name)) for name in named]
        )
        if holds != matcher.negated or not hidden:
            return holds, evidence
    elif not hidden:
        return False, f"The file {path} was not written{' or changed' * matcher.written_only}."
    return None, f"{hidden} was not collected: it is {work.left_out[hidden or '']}."


def _in_texts(matcher: Matcher, texts: Iterable[tuple[str, Callable[[], str]]]) -> _Finding:
    """One text that has it is enough. All must be valid JSON."""
    deadline, names = time.monotonic() + patterns.SECONDS, []
    quantifier = any if matcher.any_will_do or matcher.negated else all
    what = "forbidden text" if matcher.negated else "required text"
    for name, read in texts:
        text = read()
        if matcher.test == "json":
            if _is_json(text, may_be_fenced=not matcher.path) == matcher.negated:
                return False, f"{name} is {'' if matcher.negated else 'not '}valid JSON."
        elif quantifier(patterns.search(each, text, deadline) for each in matcher.operands):
            return not matcher.negated, f"{name} has the {what}."
        names.append(name)
    if matcher.test == "json":
        return True, f"{some(names)} is {'not ' if matcher.negated else ''}valid JSON."
    return matcher.negated, f"{some(names)} lacks the {what}."


def _fitting(matcher: Matcher) -> Callable[[str], bool]:
    path = unicodedata.normalize("NFC", matcher.path)

    def translate(found: re.Match[str]) -> str:
        if found[0][0] == "[" and found[0][1:]:  # a set, or a name such as [id].tsx
            return f"(?:{re.escape(found[0])}|{found[0].replace('[!', '[^')})"
        if found[1] is None:
            return _GLOB.get(found[0]) or re.escape(found[0])
        return f"(?:{'|'.join(map(re.escape, found[1].split(',')))})"

    glob = (
        re.escape(path)
        if matcher.written_only
        else re.sub(r"(?s)\*\*/?|\{([^{}]*,[^{}]*)\}|\[!?(?:[a-z]-z|[A-Z]-Z|\d-9|[\w.])+\]|.", translate, path)
    )
    return lambda name: patterns.search(f"(?s)^{glob}$", unicodedata.normalize("NFC", name), 0)


def _is_json(text: str, *, may_be_fenced: bool) -> bool:
    fenced = re.fullmatch(r"```(?:json)?\n(.*)```", text.strip(), re.DOTALL) if may_be_fenced else None
    try:
        json.loads(fenced[1] if fenced else text, parse_int=str, parse_constant=int)  # NaN is no JSON
    except (ValueError, RecursionError):
        return False
    return True


def _text(content: bytes) -> str:
    return content.decode("utf-8-sig", errors="replace")
