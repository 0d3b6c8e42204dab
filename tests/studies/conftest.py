import runpy
from pathlib import Path

import pytest

STUDIES = Path(__file__).parents[2] / "studies"


@pytest.fixture
def run_quick(monkeypatch, tmp_path):
    """Runs a study's script with --quick in an empty folder, and gives the names that it defined."""

    def run(script):
        monkeypatch.syspath_prepend((STUDIES / script).parent)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr("sys.argv", [script, "--quick"])
        return runpy.run_path(str(STUDIES / script))

    return run
