"""The computed assertions. Their evidence becomes a critique, so it never repeats the text looked for."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import NamedTuple

from mergejudge.core.agent_output import AgentOutput
from mergejudge.core.assertions import Matcher
from mergejudge.core.inputs import Input
from mergejudge.core.text import some, without_colours
from mergejudge.judge import globs, patterns
from mergejudge.judge.reading import Content, Text, Version, read
from mergejudge.results.grades import Mark
from mergejudge.sandbox.archive import BY_PRODUCTS

EMPTY = "The work is empty: there is no reply, and no file was written."
_TRANSCRIPT = "transcript.md"  # other runners write the session there
_FENCED = re.compile(r"(?is)(```++|~~~++)[ \t]*(?:json)?[ \t]*[\r\n](.*)\1")
# In a pattern: a digit, a percent or currency sign, or the English name of a month or a day.
_PART_OF_A_NUMBER = re.compile(
    r"\d|\\[d$]|\[[^][]*\$|[%£¥€₹]|(?i:(?<![a-z])(?:\\?b)?(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?"
    r"|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?|[a-z]+day)\b)"
)
_AT_ANY_DEPTH = "The path may be about the top folder or about every folder. Start it with ./ or with **/."


class _Finding(NamedTuple):
    holds: bool | None
    evidence: str


def compute(matcher: Matcher, work: AgentOutput, inputs: Sequence[Input]) -> tuple[Mark, str]:
    if matcher.negated and work.empty and matcher.test != "skill":
        return "fail", EMPTY
    try:
        holds, evidence = _Check(matcher, work, inputs).result()
        for other, doubt in _other_readings(matcher):
            if holds is not None and _Check(other, work, inputs).result().holds is (not holds):
                return "unknown", f"This check has two readings, and only one of them passes. {doubt}"
    except TimeoutError:
        return "unknown", f"The pattern needs more than {patterns.SECONDS} s on this work. Simplify it."
    except RecursionError:
        return "unknown", "The JSON is nested too deeply to be read."
    except ValueError as error:
        return "unknown", f"The text or path to look for cannot be used: {error}."
    return "unknown" if holds is None else "pass" if holds else "fail", evidence


def _other_readings(matcher: Matcher) -> Iterable[tuple[Matcher, str]]:
    if matcher.doubt:
        yield matcher.model_copy(update={"operands": matcher.other_operands}), matcher.doubt
    if globs.has_wildcard(matcher.path) and "/" not in matcher.path:
        yield matcher.model_copy(update={"path": f"**/{matcher.path}"}), _AT_ANY_DEPTH


class _Check:
    def __init__(self, matcher: Matcher, work: AgentOutput, inputs: Sequence[Input]) -> None:
        self._matcher, self._work, self._searcher = matcher, work, patterns.Searcher()
        self._glob = globs.as_pattern(unicodedata.normalize("NFC", matcher.path.removeprefix("./")))
        self._files: dict[str, Callable[[], bytes]] = {
            found.path: found.source.read_bytes
            for found in inputs
            if not (matcher.written_only or found.is_the_skill or found.path in work.deleted)
        }
        self._files |= {name: partial(bytes, content) for name, content in work.files.items()}

    def result(self) -> _Finding:
        if self._matcher.test in ("exists", "folder"):
            return self._existence()
        if self._matcher.test in ("text", "json"):
            return self._in_files() if self._matcher.path else self._in_texts([self._reply()])
        return _in_the_session(self._matcher, self._work)

    def _reply(self) -> tuple[str, Content]:
        return "The reply", Content.of_text((self._matcher.whole and self._work.last_message) or self._work.said)

    def _existence(self) -> _Finding:
        matcher, path = self._matcher, self._matcher.path
        parents = {str(parent) for name in self._files for parent in PurePosixPath(name).parents}
        folders = sorted(filter(self._fits, {*self._work.folders, *parents} - {"."}))
        files = sorted(filter(self._fits, self._files)) if matcher.test == "exists" else []
        if folders and not files and matcher.test == "exists" and "*" in path and not matcher.negated:
            return _Finding(
                None, f"The check may ask for a file, or for a folder too. Only the folder {folders[0]} fits."
            )
        if found := files or folders:
            return _Finding(not matcher.negated, f"{found[0]} exists.")
        absent = f"The file {path} was not written or changed." if matcher.written_only else f"There is no {path}."
        return self._not_collected() or _Finding(matcher.negated, absent)

    def _in_files(self) -> _Finding:
        matcher = self._matcher
        named = sorted(filter(self._covers, self._files))
        if matcher.path == _TRANSCRIPT and not named and not matcher.written_only and matcher.test == "text":
            return self._in_the_whole_work()
        if not named:
            absent = f"The file {matcher.path} was not written{' or changed' * matcher.written_only}."
            return self._not_collected() or _Finding(False, absent)
        finding = self._in_texts((name, read(self._files[name]())) for name in named)
        is_settled = finding.holds == (matcher.test == "text" and not matcher.negated)
        return finding if is_settled else self._not_collected() or finding

    def _in_the_whole_work(self) -> _Finding:
        contents = {"The reply": Content.of_text(self._work.said)}
        unread = []
        for name, file in self._work.files.items():
            if (content := read(file)) is None or content.unread:
                unread.append(name)
            if content:
                contents[name] = content
        pieces = ([text.raw for each in contents.values() for text in each.versions[n] if text.raw] for n in (0, -1))
        versions = tuple(Version(Text(text)) for text in dict.fromkeys(map("\n".join, pieces)))
        why = f"{some(unread)} is not all text" if unread else ""
        has_number_formats = any(each.has_number_formats for each in contents.values())
        return self._in_texts([("The work", Content("", versions, why, has_number_formats))])

    def _in_texts(self, contents: Iterable[tuple[str, Content | None]]) -> _Finding:
        """One text that has it is enough. All must be valid JSON, or none."""
        matcher = self._matcher
        if matcher.test == "json":
            decisive, words = matcher.negated, {True: "is valid JSON", False: "is not valid JSON"}
        else:
            what = "forbidden text" if matcher.negated else "required text"
            decisive, words = True, {True: f"has the {what}", False: f"lacks the {what}"}
        names, unknown = [], None
        for name, content in contents:
            found, why = self._in_content(content)
            if found is None:
                unknown = unknown or _Finding(None, f"{name} {why}")
            elif found == decisive:
                return _Finding(found != matcher.negated, f"{name} {words[found]}.")
            names.append(name)
        return unknown or _Finding(decisive == matcher.negated, f"{some(names)} {words[not decisive]}.")

    def _in_content(self, content: Content | None) -> _Finding:
        if content is None:
            return _Finding(None, "cannot be read as text. Ask the judge about a picture or a PDF, in a sentence.")
        found = set(map(self._has, content.versions))
        if len(found) > 1:
            return _Finding(None, "has tracked changes. Accepting them gives one result, and rejecting them the other.")
        # What was not read may hold the text, or be the fault in the JSON.
        if content.unread and found == {self._matcher.test == "json"}:
            return _Finding(None, f"cannot be read in full: {content.unread}.")
        is_about_a_number = any(map(_PART_OF_A_NUMBER.search, self._matcher.operands))
        if content.has_number_formats and is_about_a_number and found == {False}:
            return _Finding(None, "has number formats, so a cell may show this though it stores something else.")
        return _Finding(found.pop(), "")

    def _has(self, version: Version) -> bool:
        matcher = self._matcher
        if matcher.test == "json":
            return _is_json(version.body.raw if matcher.path else _unwrapped(version.body.raw))
        quantifier = any if matcher.any_will_do or matcher.negated else all
        return quantifier(self._matches(pattern, version) for pattern in matcher.operands)

    def _matches(self, pattern: str, version: Version) -> bool:
        texts = version if version.asides.raw and not patterns.is_about_the_whole(pattern) else [version.body]
        sees_all = patterns.names_hidden_characters(pattern)
        return any(
            self._searcher.search(pattern, each.with_hidden_characters if sees_all else each.plain) for each in texts
        )

    def _fits(self, name: str, *, partial: bool = False) -> bool:
        return self._searcher.search(self._glob, unicodedata.normalize("NFC", name), partial=partial) is not None

    def _covers(self, name: str) -> bool:
        """A folder stands for all that is in it, unless a wildcard says how deep to look."""
        parents = PurePosixPath(name).parents[:-1] if "*" not in PurePosixPath(self._matcher.path).name else ()
        return any(self._fits(str(each)) for each in (name, *parents))

    def _not_collected(self) -> _Finding | None:
        place = next(filter(self._may_hold_it, self._work.left_out), None)
        return (
            None if place is None else _Finding(None, f"{place} was not collected: it is {self._work.left_out[place]}.")
        )

    def _may_hold_it(self, place: str) -> bool:
        """A tool's own folder is not the agent's work. It counts if it is named, or if files are forbidden."""
        matcher, name = self._matcher, PurePosixPath(place).name
        if name in BY_PRODUCTS and name not in matcher.path:
            if not (matcher.negated and matcher.test in ("exists", "folder")):
                return False
            if name == "__pycache__":
                return self._fits(place) or self._fits(f"{place}/module.cpython-313.pyc")
        return self._covers(place) or self._fits(f"{place}/", partial=True)


def _in_the_session(matcher: Matcher, work: AgentOutput) -> _Finding:
    if matcher.test == "finished":
        is_done = not (work.empty or work.hit_turn_limit)
        return _Finding(
            is_done != matcher.negated, f"The agent {'finished' if is_done else 'did not finish'} its work."
        )
    if matcher.test == "time":
        if work.duration_ms <= matcher.limit_ms:
            return _Finding(True, "The run ended within the case's time limit.")
        took = f"The run took {work.duration_ms / 1000:g} s, which is over the case's limit."
        return _Finding(
            None, f"{took} That includes waiting for the model and the sandbox, so try again, with --no-cache."
        )
    used, verb = (work.tools, "call") if matcher.test == "tool" else (work.loaded, "load")
    found = [name for name in matcher.operands if name in used]
    holds = not found if matcher.negated else bool(found) if matcher.any_will_do else found == matcher.operands
    named = found if holds != matcher.negated else [name for name in matcher.operands if name not in found]
    return _Finding(holds, f"The agent {f'{verb}ed' if holds != matcher.negated else f'did not {verb}'} {some(named)}.")


def _unwrapped(reply: str) -> str:
    text = without_colours(reply).removeprefix("\ufeff").strip()
    return fenced[2] if (fenced := _FENCED.fullmatch(text)) else text


def _is_json(text: str) -> bool:
    try:
        json.loads(text, parse_int=str, parse_constant=int)  # NaN is no JSON
    except ValueError:
        return False
    return True
