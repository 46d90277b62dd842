"""Tests that need other programs: a browser, MultiQC, Snakemake, truvari and ONNX Runtime. svpipe must be on the path."""

import subprocess
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[2]


@pytest.fixture
def run_shell(tmp_path):
    """Runs a shell command in a directory that has the test data, and returns its output."""
    for file in (PROJECT / "testdata").iterdir():
        (tmp_path / file.name).symlink_to(file)

    def run_command(command, status=0):
        script = f"PROJECT='{PROJECT}'\n{command}"
        result = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout + result.stderr * (status != 0)

    return run_command
