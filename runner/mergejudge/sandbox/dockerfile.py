"""Adapts a Dockerfile to the engine's classic builder, and finds the features that only BuildKit supports."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

_DIRECTIVE = re.compile(r"\s*#\s*(syntax|escape|check)\s*=\s*(.*?)\s*", re.IGNORECASE)
_USUAL_SYNTAX = re.compile(r"(.*/)?docker/dockerfile(-upstream)?([:@].*)?")
# Escapes and quoted strings are matched only to be passed over.
_HEREDOC = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!\S)\d*<<-?\s*([^\s<]+)""")
_INSTRUCTIONS = {
    *("ADD", "ARG", "CMD", "COPY", "ENTRYPOINT", "ENV", "EXPOSE", "FROM", "HEALTHCHECK", "LABEL", "MAINTAINER"),
    *("ONBUILD", "RUN", "SHELL", "STOPSIGNAL", "USER", "VOLUME", "WORKDIR"),
}
_CLASSIC_FLAGS = {"RUN": (), "COPY": ("--from", "--chown"), "ADD": ("--chown",)}
_GIT_SOURCE = re.compile(r"(?<![^\s\"])(git@|git://|ssh://|https?://[^\s\"]+\.git[#\s\"])")
_VARIABLE = re.compile(r"\$\{(\w+)(?::?-([^}]*))?\}|\$(\w+)")


@dataclass(frozen=True)
class _Instruction:
    line: int
    text: str  # with continuation lines joined
    written: str  # as it is in the file
    has_heredoc: bool

    @property
    def name(self) -> str:
        return self.text.split()[0].upper()

    @property
    def flags(self) -> list[str]:
        words = self.text.split()[1:]
        return words[: next((n for n, word in enumerate(words) if not word.startswith("--")), None)]

    @property
    def operands(self) -> list[str]:
        return self.text.split()[1 + len(self.flags) :]

    @property
    def sources(self) -> list[str]:
        """The images and stages that it takes files from."""
        return self.operands[:1] if self.name == "FROM" else re.findall(r'[-,=]from="?([^\s,"]+)', " ".join(self.flags))

    @property
    def buildkit_feature(self) -> str | None:
        if self.has_heredoc:
            return "a heredoc"
        if self.name == "ADD" and _GIT_SOURCE.search(self.text):
            return "ADD of a git repository"
        flags = (flag.partition("=")[0] for flag in self.flags if self.name in _CLASSIC_FLAGS)
        return next((f"{self.name} {flag}" for flag in flags if flag not in _CLASSIC_FLAGS[self.name]), None)


class Dockerfile:
    """Keeps only the stages that the target needs, as BuildKit does. The classic builder could fail on the rest."""

    def __init__(self, text: str, args: Mapping[str, str], target: str | None = None) -> None:
        lines = re.split(r"\r?\n", text)
        self._directives: dict[str, tuple[int, str]] = {}
        for number, line in enumerate(lines, 1):
            found = _DIRECTIVE.fullmatch(line)
            if not found:
                break
            self._directives[found[1].lower()] = number, found[2]
        self._escape = "`" if self._directives.get("escape", (0, ""))[1] == "`" else "\\"
        self._preamble: list[_Instruction] = []
        stages: list[list[_Instruction]] = []
        for each in _instructions(lines, self._escape):
            if each.name == "FROM":
                stages.append([])
            (stages[-1] if stages else self._preamble).append(each)
        self._values = dict(args)
        for word in (word for each in self._preamble for word in each.operands if "=" in word):
            name, _, default = word.partition("=")
            self._values.setdefault(name, self._expand(default.strip("\"'")))
        self._stage_names = [" ".join(stage[0].operands[2:]).lower() for stage in stages]
        self._body = [each for number in self._needed_stages(stages, target) for each in stages[number]]

    @property
    def images(self) -> list[str]:
        sources = (self._expand(source) for each in self._body for source in each.sources)
        return [
            each for each in sources if each.lower() not in ("", "scratch", *self._stage_names) and not each.isdigit()
        ]

    def buildkit_feature(self) -> tuple[int, str] | None:
        """The first feature that the classic builder would refuse or silently drop, with its line."""
        line, syntax = self._directives.get("syntax", (0, ""))
        if syntax and not _USUAL_SYNTAX.fullmatch(syntax):
            return line, f"the syntax {syntax}"
        return next(((each.line, feature) for each in self._body if (feature := each.buildkit_feature)), None)

    def for_the_classic_builder(self, declared: list[str], labels: Mapping[str, str]) -> str:
        """Each stage is labelled from its start, so that what a failed build leaves can be found."""
        lines = ["# escape=`"] if self._escape == "`" else []
        lines += [f"ARG {name}" for name in declared]
        for each in (*self._preamble, *self._body):
            lines.append(each.written)
            if each.name == "FROM":
                lines += [f"LABEL {name}={value}" for name, value in labels.items()]
        return "\n".join([*lines, ""])

    def _expand(self, text: str) -> str:
        return _VARIABLE.sub(lambda found: self._values.get(found[1] or found[3]) or found[2] or "", text).strip("\"'")

    def _needed_stages(self, stages: list[list[_Instruction]], target: str | None) -> list[int]:
        names = self._stage_names
        is_garbled = any(each.name not in _INSTRUCTIONS for stage in stages for each in stage)
        if is_garbled or not stages or (target and target.lower() not in names):  # the engine reports it
            return list(range(len(stages)))
        last = names.index(target.lower()) if target else len(stages) - 1
        needed = {last}
        waiting = [last]
        while waiting:
            for source in (source for each in stages[waiting.pop()] for source in each.sources):
                if source.isdigit() or "$" in self._expand(source):  # dropping a stage would renumber the rest
                    return list(range(last + 1))
                named = {n for n, name in enumerate(names) if name == self._expand(source).lower()} - needed
                needed |= named
                waiting += named
        return sorted(needed)


def platform_args(system: str, architecture: str) -> dict[str, str]:
    """The build arguments that BuildKit defines by itself."""
    values = {"PLATFORM": f"{system}/{architecture}", "OS": system, "ARCH": architecture}
    return {side + name: value for side in ("BUILD", "TARGET") for name, value in values.items()}


def _instructions(lines: list[str], escape: str) -> Iterator[_Instruction]:
    last_seen = {line.lstrip("\t"): number for number, line in enumerate(lines)}
    at = 0
    pieces: dict[int, str] = {}  # the current instruction's lines, by line number
    while at < len(lines):
        line = lines[at]
        at = at + 1
        is_skipped = line.strip()[:1] in ("", "#")
        if not is_skipped:
            pieces[at] = line
        if (is_skipped or line.rstrip().endswith(escape)) and at < len(lines):
            continue
        text = "".join(piece.rstrip().removesuffix(escape) for piece in pieces.values()).strip()
        takes_heredocs = re.match(r"(?i)(ONBUILD\s+)?(RUN|COPY|ADD)\s", text)
        words = (re.sub(r"[\"'\\]", "", word) for word in _HEREDOC.findall(text) if takes_heredocs)
        # If no later line closes it, the << is a shift as in $((1 << n)) and not a heredoc.
        ends = [word for word in words if word and last_seen.get(word, -1) >= at]
        if text:
            yield _Instruction(min(pieces), text, "\n".join(pieces.values()).rstrip().removesuffix(escape), bool(ends))
        pieces = {}
        for end in ends:
            at = next((n + 1 for n in range(at, len(lines)) if lines[n].lstrip("\t") == end), at)
