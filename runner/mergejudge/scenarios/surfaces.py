"""What a scenario's step can be carried out on."""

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
DRIVEN = _ALIASES.keys() - {"ios", "android"}


def squeezed(written: str) -> str:
    """As Forge compares headers and surfaces."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", written).lower())


def surface_name(written: str) -> str:
    return _NAMES.get(squeezed(written), squeezed(written))
