"""Detects RSpec's suites: one for each project with a spec folder."""

import re
from collections.abc import Iterator

from mergejudge.backstop.detection import versions
from mergejudge.backstop.detection.detected import Detected
from mergejudge.backstop.detection.layout import Layout, may_be_a_suite

_VERSIONS = ("3.4", "3.3", "3.2", "3.1", "3.0", "2.7", "4.0")  # the first is the default
_PRELUDE = "export GEM_HOME=~/gems PATH=~/gems/bin:$PATH"


def detect(layout: Layout) -> Iterator[Detected]:
    specs = {}
    for path in layout.matching(r"(^|/)spec/.*_spec\.rb$"):
        specs[f"/{path}".partition("/spec/")[0].removeprefix("/")] = path
    for folder, a_spec in specs.items():
        bundle = layout.find_upwards(folder, "Gemfile")
        gems = "" if bundle is None else layout.text(bundle, "Gemfile", "Gemfile.lock")
        # Minitest has such files too.
        uses_rspec = layout.has(folder, ".rspec") or "rspec" in f"{gems}{layout.tree.text(a_spec)}".lower()
        if may_be_a_suite(folder) and uses_rspec:
            install, rspec = (
                ("gem install rspec", "rspec") if bundle is None else ("bundle install", "bundle exec rspec")
            )
            image = f"ruby:{_version(layout, folder, gems)}"
            yield Detected("rspec", folder, image, f"{_PRELUDE}\n{install}", f"{_PRELUDE} && {rspec}", (folder,))


def _version(layout: Layout, folder: str, gems: str) -> str:
    """Bundler refuses any other release than the one that a Gemfile names."""
    asked = re.search(r"""^ruby[ (]*(["'].*)""", gems, re.MULTILINE)
    if asked and (exact := re.match(r"""["'](\d\.\d\.\d+)["']""", asked[1])):
        return exact[1]
    if pinned := versions.pinned(layout, folder, [".ruby-version"], "ruby", r"(?:ruby-)?(\d\.\d(?:\.\d+)?)"):
        return pinned
    return versions.first_allowed(_VERSIONS, [asked[1].replace("~>", "~=")] if asked else []) or _VERSIONS[0]
