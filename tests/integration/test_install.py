"""colds as a user installs it: into an empty environment, away from the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = [pytest.mark.integration, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_and_ready_schemas_load(tmp_path, origin):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    requirement = f"git+{ROOT.as_uri()}"
    if origin == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", "empty")
    run(tmp_path / "empty/bin/pip", "install", "-q", "--no-compile", requirement)
    command = tmp_path / "empty/bin/colds"
    assert "depth" in run(command, "demo")
    (tmp_path / "one.data").write_text(
        "61,Private,1,Masters,14,Divorced,Sales,Unmarried,Other,Male,0,0,8,Peru,>50K\n"
    )
    assert "Peru" in run(command, "head", "one.data", "-s", "adult", "--json")
