"""The package works when installed in an empty environment, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# The base package supports newer releases than the extras do, and so than requirements.txt pins.
LATEST_PYTHON = "python3.15"
LATEST_SKLEARN = "scikit-learn>=1.10"


def run_command(directory, *command, expected_status=0):
    """Run `command` without the checkout on the import path, and return its stderr."""
    environment = os.environ | {"PYTHONPATH": "", "JUPYTER_PREFER_ENV_PATH": "1"}
    # With `pip install --no-compile`, the first import of a module must cache its bytecode.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    result = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    assert result.returncode == expected_status, result.stdout + result.stderr
    return result.stderr


def create_environment(directory, base_python, *pip_arguments):
    """Create a virtual environment in `directory`, install into it, and return its interpreter."""
    run_command(directory, base_python, "-m", "venv", "--without-pip", "env")
    scripts = sysconfig.get_path("scripts", "venv", {"base": directory / "env"})
    python = shutil.which("python", path=scripts)
    pip = [sys.executable, "-m", "pip", "--python", python]
    run_command(directory, *pip, "install", "--no-compile", *pip_arguments)
    return python


def check_book_extra(directory, url):
    constraints = ["--constraint", ROOT / "requirements.txt"]
    python = create_environment(directory, sys.executable, *constraints, f"twinsvm[book] @ {url}")
    shutil.copy(ROOT / "book/foundations/tsvm.ipynb", directory)
    papermill = [python, "-m", "papermill", "tsvm.ipynb", "out.ipynb", "--start-timeout", "600"]
    run_command(directory, *papermill, "-p", "dataset", "heart-statlog", "-p", "seed", "1")
    stderr = run_command(directory, *papermill, "-p", "sead", "1", expected_status=1)
    assert "Did you mean 'seed'" in stderr


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run_command(directory, sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT)
    (path,) = directory.glob("twinsvm-*.whl")
    return path


def test_base_install_works_on_latest_python_and_sklearn(wheel, tmp_path):
    if shutil.which(LATEST_PYTHON) is None:
        fail_or_skip = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        fail_or_skip(f"{LATEST_PYTHON} is not on PATH")
    python = create_environment(tmp_path, LATEST_PYTHON, wheel, LATEST_SKLEARN)
    run_command(tmp_path, python, "-W", "error", ROOT / "tests/check_base_install.py")


def test_book_extra_runs_a_chapter_with_other_parameters(wheel, tmp_path):
    check_book_extra(tmp_path, wheel.as_uri())


def test_install_from_git(tmp_path):
    """Install the last commit. `make test` deselects this test; `make test-git-install` runs it."""
    check_book_extra(tmp_path, f"git+{ROOT.as_uri()}")
