"""Seeded combinations, in which each value of each dimension is met."""

import os
import random
from dataclasses import dataclass, field

import pytest

ROUNDS = int(os.environ.get("MERGEJUDGE_TEST_LAW_ROUNDS", "1"))
JOB_EVENTS = ("pull_request", "merge_group", "push")
SETTINGS = {
    "mode": ("strict", "regression"),
    "start": ("init", "no init"),
    "cache": ("cold", "warm"),
    "event": ("local", *JOB_EVENTS),
}


@dataclass(frozen=True)
class Subject:
    """What a law is tried on, once in every round."""

    name: str
    arguments: tuple
    only: dict = field(default_factory=dict)  # by dimension, the values with which it makes sense
    first: dict = field(default_factory=dict)  # by dimension, the value for the first round: where it bites hardest
    marks: tuple = ()


def draw(law, subjects_for, **dimensions):
    """pytest parameters: a subject's arguments, then its setting. `subjects_for` takes the round's number."""
    dimensions = SETTINGS | dimensions
    drawn = []
    for number in range(1, ROUNDS + 1):
        subjects = subjects_for(number)
        settings = _settings(subjects, dimensions, random.Random(f"{law} {number}"), is_first=number == 1)
        for subject, setting in zip(subjects, settings, strict=True):
            name = "; ".join([f"round-{number}", subject.name, ", ".join(setting.values())])
            drawn.append(pytest.param(*subject.arguments, setting, id=name, marks=subject.marks))
    return drawn


def dealt(items, takers, number):
    """Each item with one of the takers. It moves on to the next in every round, and so meets them all."""
    return [(item, takers[(place + number - 1) % len(takers)]) for place, item in enumerate(items)]


def _settings(subjects, dimensions, dice, *, is_first):
    settings = [{} for _ in subjects]
    for dimension, values in dimensions.items():
        choices = [_choices(subject, dimension, values, is_first) for subject in subjects]
        for setting, value in zip(settings, _covering(subjects, choices, values, dice), strict=True):
            setting[dimension] = value
    return settings


def _choices(subject, dimension, values, is_first):
    if is_first and dimension in subject.first:
        return [subject.first[dimension]]
    return [value for value in values if value in subject.only.get(dimension, values)]


def _covering(subjects, choices, values, dice):
    """A subject with marks may be skipped, so the others must meet every value."""
    for _ in range(1000):
        chosen = [dice.choice(each) for each in choices]
        if {value for subject, value in zip(subjects, chosen, strict=True) if not subject.marks} == set(values):
            return chosen
    raise AssertionError(f"these subjects cannot meet all of {values}")
