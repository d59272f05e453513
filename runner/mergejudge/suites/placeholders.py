"""Fills in {{ column }}. A value is only ever text: it is never read as a template or a pattern."""

import re
from collections.abc import Callable
from typing import Any

PLACEHOLDER = re.compile(r"\{\{ *([^{}\s\"'](?:[^{}\n\"']*[^{}\s\"'])?) *\}\}")


def columns_in(template: Any) -> list[str]:
    """The template is a text, or lists and tables of texts."""
    if isinstance(template, str):
        return PLACEHOLDER.findall(template)
    parts = template.values() if isinstance(template, dict) else template if isinstance(template, list) else ()
    return list(dict.fromkeys(name for part in parts for name in columns_in(part)))


def filled(template: Any, text_of: Callable[[str], str]) -> Any:
    if isinstance(template, str):
        return PLACEHOLDER.sub(lambda found: text_of(found[1]), template)
    if isinstance(template, dict):
        return {key: filled(value, text_of) for key, value in template.items()}
    return [filled(each, text_of) for each in template] if isinstance(template, list) else template
