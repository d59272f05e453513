"""The three computed assertions. Their evidence becomes a critique, so it never repeats the text looked for."""

from pathlib import PurePosixPath

import re2

from mergejudge.domain import Mark, Matcher, Work


def compute(matcher: Matcher, work: Work) -> tuple[Mark, str]:
    path = matcher.path
    places = [path, *map(str, PurePosixPath(path).parents)]
    if hidden := next((place for place in places if place in work.left_out), None):
        return "unknown", f"{hidden} was not collected: it is {work.left_out[hidden]}."
    if matcher.name == "file_exists" and (path in work.files or path in work.folders):
        return "pass", f"{path} exists."
    if path not in work.files:
        return "fail", f"The file {path} was not written or changed."
    content = work.files[path].removeprefix(b"\xef\xbb\xbf")
    if matcher.name == "contains_text":
        found = matcher.operand.encode() in content
    else:
        found = re2.search(matcher.operand.encode(), content) is not None
    wanted = "text" if matcher.name == "contains_text" else "pattern"
    return ("pass", f"{path} has the required {wanted}.") if found else ("fail", f"{path} lacks the required {wanted}.")
