"""The tests of JavaScript, TypeScript, Go and Rust."""

import re
from collections.abc import Iterator

from mergejudge.suites.declared.base import FOCUS, Declared
from mergejudge.suites.declared.tokens import QUOTE, Tokens

_OPENS = re.compile(r"([xf]?)(it|test|specify|describe|context|suite)")
_SKIPS = frozenset({"skip", "skipIf", "runIf", "todo", "fixme", "fail", "fails", "failing", "only"})
_RUNNERS = frozenset({"this", "t", "ctx", "context", "test"})
MAX_BODY = 2_000


def read_javascript(text: str) -> list[Declared]:
    tokens, found, groups = Tokens(text), list[Declared](), list[tuple[int, str, frozenset[str]]]()
    for index, word in enumerate(tokens.words):
        if not (opens := _OPENS.fullmatch(word)) or tokens[index - 1] == ".":
            continue
        call, marks = _chain(tokens, index + 1)
        if call is None:
            continue
        groups = [group for group in groups if group[0] > index]
        end, name = tokens.after(call), tokens[call + 1].removeprefix(QUOTE)
        marks |= {word} if opens[1] else set()
        if tokens.words[call + 2 : call + 4] == [",", "{"]:
            marks |= (
                {tokens.text(call + 3, tokens.after(call + 3))}
                if _SKIPS & set(tokens.words[call + 3 : tokens.after(call + 3)])
                else set()
            )
        if opens[1] == "f" or any(re.search(r"^only$|only :", mark) for mark in marks):
            found.append(Declared(FOCUS, tokens.lines[index], name))
        inherited = frozenset(marks).union(*(group[2] for group in groups))
        if opens[2] in ("describe", "context", "suite") or tokens[index + 2] == "describe":
            groups.append((end, name, inherited))
        else:
            own = inherited | set(_skip_calls(tokens, call, end, ("skip", "todo", "fixme"), _RUNNERS))
            group = " ".join(group[1] for group in groups)
            found.append(Declared(name, tokens.lines[index], group, _body(tokens, call + 2, end), own))
    return found


def _chain(tokens: Tokens, at: int) -> tuple[int | None, set[str]]:
    """Past `.skip`, `.each(rows)` and the like, to the call that takes the name."""
    marks = set[str]()
    while tokens[at] == ".":
        word, start, at = tokens[at + 1], at + 1, at + 2
        if word in ("each", "for", "skipIf", "runIf"):
            at = tokens.after(at)
        elif word in ("step", "use", "configure", "extend") or word.startswith(("before", "after")):
            return None, marks
        marks |= {tokens.text(start, at)} if word in _SKIPS else set()
    return (at if tokens[at] == "(" and tokens[at + 1].startswith(QUOTE) else None), marks


def read_go(text: str) -> list[Declared]:
    tokens, found = Tokens(text), []
    constraints = frozenset(re.findall(r"^//go:build .*", text, re.MULTILINE))
    for index, word in enumerate(tokens.words):
        at = tokens.after(index + 1) if tokens[index + 1] == "(" else index + 1
        if word == "func" and re.match(r"Test(?!Main$)|Fuzz|Example", tokens[at]):
            start = tokens.after(at + 1)
            marks = constraints.union(_skip_calls(tokens, start, tokens.after(start), ("Skip", "Skipf", "SkipNow")))
            found.append(Declared(tokens[at], tokens.lines[at], "", _body(tokens, start, tokens.after(start)), marks))
    return found


def read_rust(text: str) -> list[Declared]:
    tokens, found, at = Tokens(re.sub(r"'(?=\w+\b(?!'))", " ", text)), [], 0  # a lifetime opens no string
    while at < len(tokens.words):
        attributes = []
        while tokens.words[at : at + 2] == ["#", "["]:
            attributes.append(tokens.text(at, at := tokens.after(at + 1)))
        while tokens[at] in ("pub", "async"):
            at += 1
        is_test = tokens[at] == "fn" and any(re.match(r"#\[(\w+ : : )?(rs)?test\b", each) for each in attributes)
        is_module_elsewhere = tokens[at] == "mod" and "#[cfg(test)]" in attributes and tokens[at + 2] != "{"
        if is_test or is_module_elsewhere:
            marks = frozenset(each for each in attributes if re.match(r"#\[(ignore|should_panic|cfg)", each))
            start = tokens.after(at + 2)
            found.append(
                Declared(tokens[at + 1], tokens.lines[at], "", _body(tokens, start, tokens.after(start)), marks)
            )
        at += 1
    return found


def _skip_calls(
    tokens: Tokens, start: int, end: int, names: tuple[str, ...], owners: frozenset[str] | None = None
) -> Iterator[str]:
    """Each with the condition that it stands under."""
    condition = start
    for at in range(start, end):
        condition = at if tokens[at] == "if" else condition
        is_call = tokens[at] in names and (tokens[at - 1], tokens[at + 1]) == (".", "(")
        if is_call and (owners is None or tokens[at - 2] in owners):
            guard = tokens.text(condition, at - 2) if condition > start and at - condition < 40 else ""
            yield f"{guard} {tokens[at]}()".strip()


def _body(tokens: Tokens, start: int, end: int) -> tuple[str, ...]:
    return tuple(word for word in tokens.words[start : min(end, start + MAX_BODY)] if word[0].isalnum() or word[1:])
