"""The keys that a Compose file may use. The file comes from the pull request, so any other key is refused."""

from typing import Any

from mergejudge.core.documents import is_blank
from mergejudge.core.errors import NoResult

# Each list has the keys that are used and then, after two spaces, the keys that are ignored.
TOP = "services volumes secrets configs networks  version name"
SERVICE = (
    "image build command entrypoint environment env_file depends_on healthcheck volumes working_dir user hostname"
    " container_name networks links ports expose profiles secrets configs"
    "  restart labels annotations logging deploy develop tty stdin_open init platform pull_policy stop_signal"
    " stop_grace_period mem_limit mem_reservation memswap_limit cpus shm_size ulimits tmpfs read_only cap_drop attach"
    " pids_limit cpu_shares domainname extra_hosts dns"
)
BUILD = "context dockerfile dockerfile_inline args target  tags labels cache_from cache_to no_cache pull platforms"
VOLUME = "name labels"
NETWORK = "name labels driver internal attachable ipam enable_ipv6"
SECRET = "file content  name"
_HARMLESS = ("false", "no", "local", "bridge", "no-new-privileges", "no-new-privileges:true", "no-new-privileges=true")
_ASKS_FOR = {
    "privileged": "privileged mode",
    **dict.fromkeys(("network_mode", "network", "pid", "ipc", "uts", "userns_mode", "cgroup"), "a shared namespace"),
    **dict.fromkeys(("devices", "device_cgroup_rules", "gpus"), "a device"),
    "cap_add": "an added capability",
    **dict.fromkeys(("driver_opts", "volumes_from", "external"), "something outside the checkout"),
}


def allow(table: Any, keys: str, what: str) -> dict[str, Any]:
    """Returns the table's allowed keys. Raises NoResult for any other key, unless its value has no effect."""
    table = table or {}
    if not isinstance(table, dict):
        raise NoResult(f"{what} is not a mapping")
    allowed = keys.split()
    for key, value in table.items():
        has_no_effect = is_blank(value) or all(str(each).lower() in _HARMLESS for each in listed(value))
        if key not in allowed and not key.startswith("x-") and not has_no_effect:
            why = f": it asks for {_ASKS_FOR[key]}" if key in _ASKS_FOR else ""
            raise NoResult(f"'{key}' in {what} is refused{why}")
    return {key: value for key, value in table.items() if key in allowed and value is not None}


def listed(value: Any) -> list[Any]:
    """Compose often takes one value in place of a list."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]
