"""The application that every tool scores. It asks the model once for each row."""

from openai import AsyncOpenAI

import workload

client = AsyncOpenAI()


async def answer(row: dict[str, str]) -> str:
    reply = await client.chat.completions.create(
        model=workload.MODEL, messages=[{"role": "user", "content": row["text"]}]
    )
    return "on course" if workload.QUOTE in (reply.choices[0].message.content or "") else "unknown"


async def answer_offline(row: dict[str, str]) -> str:
    return "on course"
