"""Reports any change to the settings in mergejudge.toml, for a maintainer to accept."""

from collections.abc import Iterator

from mergejudge.cases.snapshot import Snapshot
from mergejudge.cases.weakening import as_lines, weakening
from mergejudge.core.config import FILE_NAME, Config
from mergejudge.results.manifest import Gap


def configuration_changes(base: Snapshot, head: Snapshot) -> Iterator[Gap]:
    before = _settings(base.config)
    after = _settings(head.config)
    if before != after:
        yield weakening(FILE_NAME, f"{FILE_NAME} changed", before, after, line=1 if FILE_NAME in head.tree else None)


def _settings(config: Config) -> str:
    """One line for each value, so that comments, layout and the order of tables make no difference."""
    data = config.model_dump(mode="json", exclude={"backstop", "waive", "skills"})
    data["skills"] = {name: each.model_dump(exclude_unset=True) for name, each in config.skills.items()}
    data["backstop"] = {each.name: each.model_dump(exclude={"name"}) for each in config.backstop}
    data["waive"] = {glob: each.reason for each in config.waive for glob in each.cases}
    return as_lines(data)
