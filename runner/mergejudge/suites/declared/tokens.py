"""Source code with braces, as words: without comments, layout, or the choices that a formatter makes."""

import re

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n]){0,999}"|'(?:\\.|[^'\\\n]){0,999}'|`[^`]*`|[\w$]+|\S""", re.DOTALL
)
QUOTE = '"'


class Tokens:
    def __init__(self, text: str) -> None:
        self.words: list[str] = []
        self.lines: list[int] = []
        self._closers: dict[int, int] = {}
        opened, line, at = list[int](), 1, 0
        for found in _TOKEN.finditer(text):
            word, line, at = found[0], line + text.count("\n", at, found.start()), found.start()
            if word.startswith(("//", "/*")) or word == ";":
                continue
            if word in (")", "]", "}"):
                if self[len(self.words) - 1] == ",":
                    del self.words[-1], self.lines[-1]
                if opened:
                    self._closers[opened.pop()] = len(self.words)
            elif word in ("(", "[", "{"):
                opened.append(len(self.words))
            elif word[0] in "\"'`" and word[1:]:
                word = QUOTE + re.sub(r"\\(['\"])", r"\1", word[1:-1])
            self.words.append(word)
            self.lines.append(line)

    def __getitem__(self, index: int) -> str:
        return self.words[index] if 0 <= index < len(self.words) else ""

    def after(self, opener: int) -> int:
        """The index after the bracket that closes this one."""
        return self._closers.get(opener, opener) + 1

    def text(self, start: int, end: int) -> str:
        spaced = " ".join(f"{word}{QUOTE}" if word.startswith(QUOTE) else word for word in self.words[start:end])
        return re.sub(r" ?([.()\[\]#]) ?", r"\1", spaced)
