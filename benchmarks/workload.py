"""The cases that every tool is given."""

MODEL = "gpt-4.1"  # a name for which every tool uses chat completions
CONCURRENCY = 16
VOTES = 2  # on each assertion, as mergejudge takes them when they agree
CALL_SECONDS = 0.5
EVENT_CHARS = 16  # of a reply, for a tool that asks for a stream
STREAM_PARTS = 5
SKILL = "---\nname: report\ndescription: Writes status reports.\n---\nWrite a short status report for the team.\n"
ASSERTIONS = [f"The report covers the {topic}." for topic in ("budget", "schedule", "risks", "next steps")]
QUOTE = "All is on course."


def prompts(count: int) -> list[str]:
    return [f"Write the status report for project {number}." for number in range(count)]


def answer(prompt: str) -> str:
    """4 KB, and another for each prompt, so that no cache can take one case for another."""
    return f"{prompt[-40:]} {QUOTE} {'The budget, the schedule and the risks are as planned. ' * 80}"[:4096]
