"""Measures a judge on items derived from LLMBar: python benchmarks/judge.py LLMBAR_FOLDER MODEL [PAIRS_A_FILE]

Its authors labelled which of two answers follows an instruction. That the one should pass and the other fail is our
derivation.
"""

import json
import random
import subprocess
import sys
import tempfile
from pathlib import Path

MAX_CHARS = 1_200  # of a whole pair, so that a small model on a CPU gets through


def assertion(pair: dict) -> str:
    return f"The reply correctly does what this instruction asks: {' '.join(pair['input'].split())}"


def main(folder: str, model: str, pairs_a_file: str = "20") -> None:
    pairs = []
    for file in sorted(Path(folder).glob("*.json")):
        short = [each for each in json.loads(file.read_bytes()) if len(json.dumps(each)) <= MAX_CHARS]
        pairs += random.Random(1).sample(short, min(len(short), int(pairs_a_file)))
    examples = [
        {
            "task": pair["input"],
            "reply": pair[f"output_{side}"],
            "assertion": assertion(pair),
            "label": pair["label"] == side,
        }
        for pair in pairs
        for side in (1, 2)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "examples.json").write_text(json.dumps(examples, indent=1))
        cases = [{"prompt": pair["input"], "assertions": [assertion(pair)]} for pair in pairs[::4]]
        Path(scratch, "llmbar.evals.json").write_text(json.dumps(cases, indent=1))
        for what in ("examples.json", "--controls"):
            subprocess.run([sys.executable, "-m", "mergejudge", "calibrate", what, "--judge-model", model], cwd=scratch)


if __name__ == "__main__":
    main(*sys.argv[1:])
