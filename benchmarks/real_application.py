"""Runs examples/ticket-router on public rows, with a real model behind llama.cpp's server.

A worse prompt must be RED, and a reworded one must not. Give it banking_data/test.csv of BANKING77 (PolyAI, CC BY 4.0).
Run it as: PYTHONPATH=.venv/real .venv/bin/python -m benchmarks.real_application FILE
"""

import csv
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.real.server import MODEL, serving
from tests.real.weights import converted
from tests.support import COMMAND, PROJECT, Repo, clean_env

QUEUES = {"card_arrival": "delivery", "exchange_rate": "exchange", "lost_or_stolen_card": "lost", "change_pin": "pin"}
ROWS_A_QUEUE = 15
WORSE = "Sort a bank customer's message into one queue. Reply with the queue's name only.\n\ndelivery\nexchange\n"
REWORDED = """\
Put the message of a bank's customer in one queue. Answer with just the name of the queue.

delivery: a new card has still not arrived
exchange: exchange rates and currencies
lost: a card was stolen or lost
pin: a change of the PIN
"""


def write_rows(source: Path, target: Path) -> None:
    with source.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    with target.open("w", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["text", "queue"])
        for category, queue in QUEUES.items():
            writer.writerows([[row["text"], queue] for row in rows if row["category"] == category][:ROWS_A_QUEUE])


def main() -> None:
    verdicts = {}
    with tempfile.TemporaryDirectory() as scratch, serving(converted(), Path(scratch)) as server:
        folder = Path(scratch)
        repo = Repo(folder / "router")
        shutil.copytree(PROJECT / "examples/ticket-router", repo.path, dirs_exist_ok=True)
        write_rows(Path(sys.argv[1]), repo.path / "data/tickets.csv")
        base = repo.commit()
        for name, prompt in {"reworded": REWORDED, "worse": WORSE}.items():
            repo.write("prompt.txt", prompt)
            flags = ["--base", base, "--app-model", f"openai:{MODEL}", "--concurrency", "2", "--sandbox", "local"]
            command = [*COMMAND, "run", repo.path, *flags, "--no-repair", "--out", folder / name]
            subprocess.run(command, env=clean_env(folder) | server.env("openai"), check=False)
            verdicts[name] = json.loads((folder / name / "verdict.json").read_bytes())["verdict"]
            print((folder / name / "summary.md").read_text(encoding="utf-8"), flush=True)
    sys.exit(verdicts["worse"] != "RED" or verdicts["reworded"] == "RED")


if __name__ == "__main__":
    main()
