"""The surfaces that a step can run on, such as an API or a database, and the other names that they go by."""

import re
import unicodedata

_ALIASES = {
    "api": "http rest apihttp",
    "web": "ui webcdp browser",
    "mysql": "db database mariadb dbmysql",
    "postgres": "postgresql pg",
    "redis": "cache cacheredis",
    "es": "elasticsearch search searches opensearch",
    "kafka": "bus buskafka",
    "cli": "shell",
    "ios": "xctest iosxctest",
    "android": "adb mobileandroid androidadb",
}
_NAMES = {alias: name for name, aliases in _ALIASES.items() for alias in aliases.split()}
BUILT_IN_SURFACES = _ALIASES.keys() - {"ios", "android"}


def normalized(written: str) -> str:
    """Lower-case letters and digits only, which is how Forge compares headers and surfaces."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", written).lower())


def surface_name(written: str) -> str:
    return _NAMES.get(normalized(written), normalized(written))
