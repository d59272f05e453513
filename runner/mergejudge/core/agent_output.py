"""What an agent said and made."""

from mergejudge.core.values import Value


class Exchange(Value):
    said: str  # by the agent
    answer: str


class AgentOutput(Value):
    """What an agent left behind. All of it is untrusted."""

    earlier: list[Exchange] = []
    reply: str = ""  # to the user's last message
    last_message: str = ""  # the end of the reply, after the last tool call
    reasoning: str = ""  # kept for the reader, and not graded
    files: dict[str, bytes] = {}  # written or changed
    folders: frozenset[str] = frozenset()
    left_out: dict[str, str] = {}  # path -> why it was not collected
    deleted: list[str] = []
    executable: frozenset[str] = frozenset()  # among the files
    links: list[str] = []  # made or changed
    tool_calls: str = ""
    tools: frozenset[str] = frozenset()
    loaded: frozenset[str] = frozenset()  # of the skills on offer
    tokens: int = 0
    duration_ms: int = 0
    hit_turn_limit: bool = False
    image: str | None = None  # the very one that its commands ran in

    @property
    def said(self) -> str:
        return "\n\n".join([*(each.said for each in self.earlier), self.reply])

    @property
    def empty(self) -> bool:
        return not self.said.strip() and not any(content.strip() for content in self.files.values())
