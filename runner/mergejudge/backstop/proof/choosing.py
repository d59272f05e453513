"""Chooses the few mutants that are most likely to tell the old tests from the edited ones."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from mergejudge.backstop.proof.call_mutants import function_of, mutants_for
from mergejudge.backstop.proof.edits import FileEdit
from mergejudge.backstop.proof.languages import function_around
from mergejudge.backstop.proof.mutants import Mutant, mutants_of, words_in
from mergejudge.backstop.proof.probes import ProbedFile, Sees
from mergejudge.backstop.proof.tracing import Call, Trace

MIN_MUTANTS = 24
MAX_MUTANTS = 60
MUTANTS_PER_LINE = 2  # that the change removes from the tests
MAX_CALLS = 500
MAX_RANKED = 3_000
SEED = 1
_TOLERANCE = re.compile(r"approx|close|almost|abs\b|epsilon|toleran", re.IGNORECASE)


def choose_mutants(
    files: Sequence[ProbedFile], old: Trace, new: Trace, edits: Sequence[FileEdit], used: str
) -> list[Mutant]:
    """`used` is the text of the old tests."""
    removed_lines = [line for edit in edits for line in edit.lines[0] if line.strip()]
    removed = Counter(words_in("\n".join(removed_lines)))
    added = Counter(words_in("\n".join(line for edit in edits for line in edit.lines[1])))
    in_edited_tests = {
        word for edit in edits for test in edit.changed_tests[0] for word in words_in(" ".join(test.code))
    }
    in_tests = set(words_in(used))
    lost = (removed - added).keys()
    edited = removed + added
    chance = random.Random(SEED)

    def worth(mutant: Mutant) -> float:
        about = mutant.about
        shares = (len(about.intersection(words)) / len(about) for words in (edited, in_edited_tests, in_tests))
        score = sum(shares) + min(2, len(about & lost)) + chance.random() / 4
        return score + 4 * (mutant.probe not in new.ran) - (function_around(mutant.node) is None)

    lost_calls, kept_calls = _calls(old, new, in_tests)
    has_a_tolerance = bool(_TOLERANCE.search(" ".join(in_edited_tests | removed.keys())))
    for_calls = [
        (call, worth(mutant) + 3 * (call in lost_calls), mutant)
        for call in [*lost_calls, *kept_calls][:MAX_CALLS]
        for mutant in mutants_for(call, has_a_tolerance=has_a_tolerance)
    ]
    plain = [(mutant.probe, worth(mutant), mutant) for file in files for mutant in mutants_of(file, old.ran)]
    in_turn = filter(None, chain.from_iterable(zip_longest(_best_first(for_calls), _best_first(plain))))
    return list(islice(in_turn, min(MAX_MUTANTS, MIN_MUTANTS + MUTANTS_PER_LINE * len(removed_lines))))


def _calls(old: Trace, new: Trace, names: set[str]) -> tuple[dict[Call, None], list[Call]]:
    """The old tests' calls of the functions that they name: those that are lost, and those that both versions make.

    A call is not lost if another call of its function takes its place, since tests may change their sample data.
    """
    by_function: dict[str, tuple[list[Call], list[Call]]] = defaultdict(lambda: ([], []))
    for side, trace in enumerate((old, new)):
        for call in trace.calls:
            if call.probe.sees in (Sees.RESULT, Sees.ERROR) and (name := function_of(call)) in names:
                by_function[name][side].append(call)
    made = set(new.calls)
    lost = [call for was, now in by_function.values() if len(now) < len(was) for call in was if call not in made]
    return dict.fromkeys(lost), [call for was, _ in by_function.values() for call in was if call in made]


def _best_first(scored: Sequence[tuple[Hashable, float, Mutant]]) -> Iterator[Mutant]:
    """Each further mutant of one call or statement, or of one kind, is worth less, so that they spread."""
    waiting = sorted(scored, key=lambda each: -each[1])[:MAX_RANKED]
    seen = Counter[Hashable]()
    while waiting:
        best = max(waiting, key=lambda each: each[1] - seen[each[0]] / 5 - seen[each[2].kind] / 3)
        waiting.remove(best)
        place, _, mutant = best
        seen.update([place, mutant.kind])
        yield mutant
