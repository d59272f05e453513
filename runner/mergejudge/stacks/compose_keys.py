"""Which keys a Compose file may have. It comes from the pull request, so any other is refused."""

from typing import Any

from mergejudge.core.documents import is_blank
from mergejudge.core.errors import NoResult

# Those that are read, and then those that change nothing here.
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
_WHY = {
    "privileged": "privileged mode",
    **dict.fromkeys(
        ("network_mode", "network", "pid", "ipc", "uts", "userns_mode", "cgroup"), "a namespace that is not its own"
    ),
    **dict.fromkeys(("devices", "device_cgroup_rules", "gpus"), "a device"),
    "cap_add": "an added capability",
    **dict.fromkeys(("driver_opts", "volumes_from", "external"), "something outside the checkout"),
}


def allow(table: Any, keys: str, what: str) -> dict[str, Any]:
    """Raises NoResult."""
    if not isinstance(table or {}, dict):
        raise NoResult(f"{what} is not a mapping")
    for key, value in (table or {}).items():
        is_idle = is_blank(value) or all(str(each).lower() in _HARMLESS for each in listed(value))
        if key not in keys.split() and not key.startswith("x-") and not is_idle:
            raise NoResult(f"'{key}' in {what} is refused" + (f": it asks for {_WHY[key]}" if key in _WHY else ""))
    return {key: value for key, value in (table or {}).items() if key in keys.split() and value is not None}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
