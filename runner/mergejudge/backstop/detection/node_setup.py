"""A Node.js project's package manager, and the commands that install its dependencies."""

import re
from dataclasses import dataclass

from mergejudge.backstop.detection import versions
from mergejudge.backstop.detection.layout import Layout

_LOCK_FILES = {
    "pnpm": ("pnpm-lock.yaml", "pnpm-workspace.yaml"),
    "npm": ("package-lock.json", "npm-shrinkwrap.json"),
    "yarn": ("yarn.lock",),
    "bun": ("bun.lock", "bun.lockb", "bunfig.toml"),
}
_PATH = "export PATH=~/tools/bin:$PATH"


@dataclass(frozen=True)
class Manager:
    name: str
    version: str
    install: str  # the command that installs the project's dependencies

    @property
    def major(self) -> int:
        return int(self.version.partition(".")[0] or 0)

    @property
    def provide(self) -> list[str]:
        """Installs the package manager itself. Newer images have neither Corepack nor Yarn."""
        if self.name == "npm":
            return []
        package = "@yarnpkg/cli-dist" if self.name == "yarn" and self.major > 1 else self.name
        return [f"npm install --global --prefix ~/tools {package}@{self.version}", _PATH]

    def on_the_path(self, command: str) -> str:
        return command if self.name == "npm" else f"{_PATH} && {command}"

    def run(self, script: str) -> str:
        """`bun test` would start Bun's own runner, and not the script."""
        return f"{self.name} test" if script == "test" and self.name != "bun" else f"{self.name} run {script}"


def manager_of(layout: Layout, folder: str) -> Manager:
    declared = str(layout.data(folder, "package.json").get("packageManager"))
    asked = re.match(r"(npm|pnpm|yarn|bun)@(\d{1,4}\.\d+\.\d+(-[\w.]+)?)", declared)
    by_lock = next((name for name, files in _LOCK_FILES.items() if layout.has(folder, *files)), "npm")
    name, version = (asked[1], asked[2]) if asked else (by_lock, "")
    if name == "npm":
        return Manager(name, "", "npm ci" if layout.has(folder, *_LOCK_FILES["npm"]) else "npm install")
    is_locked = layout.has(folder, *(file for file in _LOCK_FILES[name] if "lock" in file))
    if name == "pnpm":
        version = version or _pnpm_version(layout.text(folder, "pnpm-lock.yaml"))
    elif name == "yarn":
        version = version or _yarn_version(layout.text(folder, ".yarnrc.yml", "yarn.lock"))
    else:
        version = version or versions.pinned(layout, folder, [".bun-version"], "bun", r"v?(\d{1,4}[.\d]*)") or "1"
    frozen = "--immutable" if name == "yarn" and version.partition(".")[0] != "1" else "--frozen-lockfile"
    return Manager(name, version, f"{name} install {frozen}" if is_locked else f"{name} install")


def _pnpm_version(lock: str) -> str:
    old_lock = re.search(r"^lockfileVersion: '?([56])", lock, re.MULTILINE)
    return {"5": "7", "6": "8"}[old_lock[1]] if old_lock else "10"


def _yarn_version(settings_and_lock: str) -> str:
    """Any version hands over to the release that yarnPath names."""
    if committed := re.search(r"^yarnPath:.*yarn-(\d)", settings_and_lock, re.MULTILINE):
        return committed[1]
    if modern_lock := re.search(r"^__metadata:\s+version: (\d{1,3})", settings_and_lock, re.MULTILINE):
        return "2" if int(modern_lock[1]) < 5 else "3" if int(modern_lock[1]) < 7 else "4"
    return "1"
