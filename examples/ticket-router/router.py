"""Routes a bank customer's message to one of four queues."""

import os
import re
from pathlib import Path

from openai import OpenAI

QUEUES = ("delivery", "exchange", "lost", "pin")
PROMPT = Path(__file__).with_name("prompt.txt").read_text(encoding="utf-8")
MODEL = os.environ.get("MERGEJUDGE_MODEL", "gpt-4.1-mini")
client = OpenAI()


def route(ticket: dict[str, str]) -> str:
    messages = [
        {"role": "system", "content": PROMPT},
        {"role": "user", "content": f"Message: {ticket['text']}\nQueue:"},
    ]
    reply = client.chat.completions.create(model=MODEL, messages=messages, max_tokens=8)
    found = re.search("|".join(QUEUES), (reply.choices[0].message.content or "").lower())
    return found[0] if found else "unknown"
