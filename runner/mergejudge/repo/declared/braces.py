"""Finds the tests in a Java, Kotlin, C# or PHP file, from its words and braces."""

import re
from collections.abc import Iterator

from mergejudge.repo.declared.base import Declared
from mergejudge.repo.declared.syntax import MAX_WORDS

_STRING = r'"{3}[\s\S]*?(?:"{3}|\Z)|@"(?:[^"]|"")*+"?|"(?:\\.|[^"\\\n])*+"?|' + r"'(?:\\.|[^'\\\n])*+'?|`[^`\n]*+`?"
_COMMENT = r"//.*|/\*[\s\S]*?(?:\*/|\Z)"
_PHP_STRING = r"""<<<['"]?(\w++)[\s\S]*?(?:\n[ \t]*+\1\b|\Z)|"(?:\\[\s\S]|[^"\\])*+"?|'(?:\\[\s\S]|[^'\\])*+'?"""
_OTHER_TOKEN = rf"{_COMMENT}|#(?!\[).*|\w+|=>|\S"
# These patterns are for words that are joined by spaces.
_IS_A_TEST = re.compile(
    r"[@\[,] ?(\w+ [.\\] ){0,9}(\w*(Test|Fact|Theory)|Test(Case|CaseSource|Method|Factory|Template)|test)\b"
    r"|\b(public void|function) test"
)
_MARK = re.compile(
    r"(?<=[@\[,] )(Disabled|Enabled|Ignore|Explicit|Requires[A-Z])\w*( \([^()]*\))?|@requires \w+|\bSkip(?= =)"
    r"|\benabled = false|\b(private|protected|static)(?= (\w+ ){1,3}\()"
)
_SKIP_CALL = re.compile(r"\b(markTest(Skipped|Incomplete)|assume[A-Z]\w*|Assert \. (Skip\w*|Ignore|Inconclusive))")
_CLASS = re.compile(r"(?<![.:] )\b(?:class|object|interface|trait|record) (\w+)")
_NEXT_IN_KOTLIN = ("@", "}", "fun", "val", "var", "class", "companion", "private")
_MAX_DEPTH = 20


def without_comments(text: str) -> str:
    return re.sub(rf"({_STRING})|{_COMMENT}", lambda found: found[1] or "", text)


def read_braces(text: str) -> list[Declared]:
    return list(_Source(text).tests())


class _Source:
    def __init__(self, text: str) -> None:
        tokens = list(_tokens(text))
        self._words = [word for word, _ in tokens]
        self._lines = [line for _, line in tokens]
        self._closers = _closers(self._words)

    def tests(self) -> Iterator[Declared]:
        words = self._words
        classes: list[tuple[str, set[str]]] = []  # those around this place, each with its name and its marks
        header: list[int] = []  # the places since the last declaration ended, without those in brackets
        index = 0
        while index < len(words):
            word = words[index]
            is_kotlin_body = word == "=" and any(words[at] == "fun" for at in header[-12:])
            if word not in ("{", "=>", ";", "}") and not is_kotlin_body:
                header.append(index)
                index = self._closers.get(index, index) + 1
                continue
            name = self._name_in(header)
            # A Kotlin class needs no body, so only the last declaration counts.
            declared = _CLASS.findall(" ".join(words[at] for at in header).rpartition(" fun ")[2])
            if word == "}":
                del classes[-1:]
            elif word == "{" and (declared or name is None):
                classes.append((declared[-1] if declared else "", self._marks(header, index)))
            elif name is not None and word != ";":
                end = self._end_of_body(index)
                if _IS_A_TEST.search(" ".join(self._signature(header, index))):
                    yield self._test(name, header, index, end, classes[:_MAX_DEPTH])
                index = end
            header = []
            index += 1

    def _test(
        self, name: int, header: list[int], start: int, end: int, classes: list[tuple[str, set[str]]]
    ) -> Declared:
        own = [word for word in self._signature(header, start) if word != self._words[name]]
        body = self._words[start : min(end + 1, start + MAX_WORDS)]
        skips = {found[0] for found in _SKIP_CALL.finditer(" ".join(body))}
        return Declared(
            self._words[name].strip("`"),
            self._lines[name],
            group=" ".join(title for title, _ in classes if title),
            body=tuple(word for word in (*own, *body) if re.search(r"\w", word)),
            marks=frozenset(skips.union(self._marks(header, start), *(marks for _, marks in classes))),
        )

    def _signature(self, header: list[int], end: int) -> list[str]:
        """In Kotlin nothing ends a property, so those before the first annotation are cut off."""
        start = next((at for at in header if self._words[at] == "@"), header[0] if header else end)
        return self._words[start : min(end, start + MAX_WORDS)]

    def _marks(self, header: list[int], end: int) -> set[str]:
        return {found[0] for found in _MARK.finditer(" ".join(self._signature(header, end)))}

    def _name_in(self, header: list[int]) -> int | None:
        """A method's name comes before its parameters. An annotation's name comes after an @ or a dot."""
        calls = [at - 1 for at in header[1:] if self._words[at] == "("]
        in_kotlin = [at for at in calls if self._words[at - 1] == "fun"]
        return next(iter(in_kotlin[-1:] or (at for at in calls if self._words[at - 1] not in ("@", "."))), None)

    def _end_of_body(self, start: int) -> int:
        """A body is in braces, or is an expression after C#'s => or Kotlin's =."""
        if self._words[start] == "{":
            return self._closers[start]
        stops = (";", "}") if self._words[start] == "=>" else _NEXT_IN_KOTLIN
        end = start + 1
        while end < len(self._words) and (self._words[end] not in stops or self._words[end - 1] == ":"):
            end = self._closers.get(end, end) + 1
        return end - 1


def _tokens(text: str) -> Iterator[tuple[str, int]]:
    """Each with its line. Of a comment, only PHPUnit's annotations are kept."""
    line, position = 1, 0
    is_php = "<?php" in text[:100]
    for found in re.finditer(f"{_PHP_STRING if is_php else _STRING}|{_OTHER_TOKEN}", text):
        line += text.count("\n", position, found.start())
        position = found.start()
        if found[0].startswith("/**") and is_php:
            yield from ((each, line) for each in re.findall(r"@(?:test\b|requires \w+)", found[0]))
        elif not re.match(r"//|/\*|#", found[0]):
            yield found[0], line


def _closers(words: list[str]) -> dict[int, int]:
    """Where each bracket ends. One that is never closed ends with the file."""
    closers, waiting = {}, []
    for index, word in enumerate(words):
        if word in ("(", "[", "{"):
            waiting.append(index)
        elif word in (")", "]", "}") and waiting:
            closers[waiting.pop()] = index
    return closers | dict.fromkeys(waiting, len(words))
