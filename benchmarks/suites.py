"""Time and memory of a suite, beside other tools on the same function. Exits with 1 if a target is missed."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import workload
from speed import HERE, Bench

ROWS = 2_000
MANY_ROWS = 20_000


def ours(scratch: str, rows: int, function: str) -> list[object]:
    root = Path(tempfile.mkdtemp(dir=scratch))
    for name in ("application.py", "workload.py"):
        shutil.copy(HERE / name, root)
    (root / "rows.csv").write_text("text,label\n" + "".join(f"{text},on course\n" for text in workload.prompts(rows)))
    (root / "mergejudge.toml").write_text(
        f'[suites.rows]\ndata = "rows.csv"\ninput = "text"\npython = "application:{function}"\nmin_score = 1\n'
        'assertions = [{ type = "equals", value = "{{ label }}" }]'
    )
    flags = ["--app-model", f"openai:{workload.MODEL}", "--concurrency", workload.CONCURRENCY, "--sandbox", "local"]
    return [Path(sys.executable).parent / "mergejudge", "run", root, *flags]


def targets(scratch: str, python: Path) -> Iterator[tuple[str, float, float]]:
    bench = Bench(scratch)
    path = {"PATH": f"{python.parent}:/usr/bin:/bin"}  # the function runs on the same Python for every tool
    first, again = bench.twice(ours(scratch, ROWS, "answer"), path)
    print(f"{'mergejudge':15}", first, "  again:", again, flush=True)
    for name in ("pydantic-evals", "inspect-ai"):
        figures = next(bench.twice([python, HERE / "rival_suites.py", name, ROWS]))
        print(f"{name:15}", figures, flush=True)
        yield f"time, over that of {name}", first.seconds / figures.seconds, 1
    yield "time, over the floor", first.seconds / (ROWS * workload.CALL_SECONDS / workload.CONCURRENCY), 1.15
    yield "calls of the second run", again.calls, 0

    few, many = (next(bench.twice(ours(scratch, rows, "answer_offline"), path)) for rows in (ROWS, MANY_ROWS))
    print(f"with no model, {ROWS} rows: {few}   {MANY_ROWS} rows: {many}")
    yield "time for ten times the rows", many.seconds / few.seconds, 10
    yield "memory for ten times the rows", many.megabytes / few.megabytes, 10


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        found = list(targets(scratch, Path(sys.argv[1]).absolute()))
    for name, figure, most in found:
        print(f"{'met   ' if figure <= most else 'MISSED'} {name}: {figure:.3g} (at most {most:g})")
    sys.exit(any(figure > most for _, figure, most in found))


if __name__ == "__main__":
    main()
