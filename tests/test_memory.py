"""A limit on the process counts, and not only the machine's memory."""

import subprocess
import sys

import pytest

from optmlm._utils import memory
from tests.support import posix_only

pytestmark = posix_only

LARGE_FIT = """
import resource, numpy, psutil
from optmlm import MLMRegressor
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9, -1))
X = numpy.random.default_rng(0).normal(size=(8000, 2))
MLMRegressor(8000).fit(X, X[:, 0])
"""


def test_a_fit_beyond_a_ulimit_is_refused_before_it_starts():
    run = subprocess.run([sys.executable, "-c", LARGE_FIT], capture_output=True, text=True)

    assert "InputError" in run.stderr
    assert "GB of memory" in run.stderr


@pytest.mark.parametrize(
    ("line", "folder", "limit", "uses"),
    [
        ("0::/job/step", "job", "memory.max", "anon 300\nfile 600\n"),
        ("0::/", "", "memory.max", "anon 300\n"),
        ("4:memory:/docker/abc", "memory", "memory.limit_in_bytes", "cache 9\ntotal_rss 300\n"),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, line, folder, limit, uses):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "memory").mkdir()
    (tmp_path / "job/step/memory.max").write_text("max\n")
    (tmp_path / folder / limit).write_text("1000\n")
    (tmp_path / folder / "memory.stat").write_text(uses)
    (tmp_path / "own").write_text(f"5:cpu:/\n{line}\n")
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUP_ROOT", tmp_path)

    assert memory.available_bytes() == 700
