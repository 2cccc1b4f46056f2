"""Resolves the package on each platform that the README names, without installing it. Run with `pytest -m install`."""

import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.install

# ONNX Runtime needs macOS 14, and OpenVINO on Arm needs glibc 2.35. OpenVINO has no build for an Intel Mac.
PLATFORMS = "x86_64-manylinux_2_28", "aarch64-manylinux_2_35", "x86_64-pc-windows-msvc", "aarch64-apple-darwin"


@pytest.mark.parametrize("platform", PLATFORMS)
def test_every_extra_resolves(run, monkeypatch, platform):
    """If the extras resolve together, then each does alone."""
    monkeypatch.setenv("MACOSX_DEPLOYMENT_TARGET", "14.0")
    extras = [f"--extra={extra}" for extra in ("train", "gpu", "aws", "gcp", "kafka")]
    command = sys.executable, "-m", "uv", "pip", "compile", "pyproject.toml", "--python-version=3.14", *extras
    pins = run(*command, f"--python-platform={platform}", cwd=Path(__file__).parents[2]).stdout
    assert ("nvidia-cudnn" in pins) == ("linux" in platform)
