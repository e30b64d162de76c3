import pytest

from pydn.backends import cgroups, cores
from pydn.backends.memory import host_memory

V1 = "4:memory:/docker/a\n3:cpuset:/\n2:cpu,cpuacct:/docker/a\n0::/\n"
PERIOD = {"cpu/cpu.cfs_period_us": "100000\n"}


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """One of 64 cores, with this membership and these files under its mount of cgroups."""

    def machine(membership, files):
        for name, text in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)

    monkeypatch.delenv("PYDN_THREADS", raising=False)
    monkeypatch.setattr(cores, "_allowed_cores", lambda: 64)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(cgroups, "_MOUNT", tmp_path)
    return machine


@pytest.mark.parametrize(
    ("membership", "files", "expected"),
    [
        (V1, {"cpu/cpu.cfs_quota_us": "150000\n", **PERIOD}, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "-1\n", **PERIOD}, 64),
        (V1, {"cpu/docker/cpu.cfs_quota_us": "1000\n", "cpu/docker/cpu.cfs_period_us": "50000\n"}, 1),
        ("0::/\n", {"cpu.max": "300000 100000\n"}, 3),
        ("0::/\n", {"cpu.max": "max 100000\n"}, 64),
        ("0::/job/step\n", {"job/cpu.max": "400000 100000\n", "job/step/cpu.max": "800000 100000\n"}, 4),
        ("", {}, 64),
    ],
)
def test_the_tightest_quota_counts(machine, membership, files, expected):
    machine(membership, files)
    assert cores.usable_cores() == expected


@pytest.mark.skipif("sys.platform == 'win32'")
@pytest.mark.parametrize(
    ("membership", "name"), [(V1, "memory/memory.limit_in_bytes"), ("0::/job/step\n", "job/memory.max")]
)
def test_a_group_limits_memory(machine, membership, name):
    machine(membership, {name: "1000000\n", "memory.max": "max\n"})
    assert host_memory() == 1_000_000
