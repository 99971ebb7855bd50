"""The cache of compiled kernels."""

import errno
import importlib
import subprocess
import sys

import pytest
from numba.core.caching import IndexDataCacheFile


@pytest.mark.parametrize("package", ["labrc_sim", "labrc_calibration"])
def test_compile_cached_damaged_or_unwritable_cache_still_computes(tmp_path, package):
    source = (
        f"from {package}.compiling import compile_cached\n@compile_cached()\ndef double_value(x):\n    return 2 * x\n"
    )
    (tmp_path / "kernel.py").write_text(source)
    program = """
import pathlib, runpy, numba
def print_result():
    print(runpy.run_path("kernel.py")["double_value"](21))
print_result()
for suffix in ("nbc", "nbi"):
    for path in pathlib.Path().rglob(f"*.{suffix}"):
        path.write_bytes(path.read_bytes()[:40])
        print_result()
def deny_access(locator):
    raise PermissionError
numba.core.caching._CacheLocator.ensure_cache_path = deny_access
print_result()
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split() == ["42"] * 4


@pytest.mark.parametrize("package", ["labrc_sim", "labrc_calibration"])
def test_compiled_cache_write_fails_never_loads_stale_code(tmp_path, monkeypatch, package):
    def compile_and_call(factor):
        header = f"from {package}.compiling import compile_cached\n"
        source = header + f"@compile_cached()\ndef scale(x):\n    return {factor} * x\n"
        (tmp_path / "cached_kernel.py").write_text(source)
        importlib.invalidate_caches()
        try:
            return importlib.import_module("cached_kernel").scale(1)
        finally:
            del sys.modules["cached_kernel"]

    def fail_write(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.syspath_prepend(tmp_path)
    assert compile_and_call(2) == 2
    # The index file is within the size limit, and the data file exceeds it.
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", fail_write)
    assert compile_and_call(30) == 30
    assert compile_and_call(30) == 30
