import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = (sys.executable, "-m", "uv")


def run_command(*command, cwd, status=0):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "VIRTUAL_ENV", "GIT_"))
    }
    process = subprocess.run(
        list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True, timeout=600
    )
    assert process.returncode == status, process.stdout + process.stderr
    return process


def install_package(directory, requirement, *uv_options):
    """Leaves in the environment `directory` what a first install would put there. Returns its program directory."""
    run_command(*UV, "venv", "--allow-existing", "--python", sys.executable, directory, cwd=directory.parent)
    options = "--python", directory, "--exact", "--upgrade", *uv_options
    run_command(*UV, "pip", "install", *options, requirement, cwd=directory)
    return directory / ("Scripts" if os.name == "nt" else "bin")


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """A repository of its own, so that uncommitted work is tested and no build output is."""
    directory = tmp_path_factory.mktemp("source")
    for name in run_command("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).stdout.split("\0"):
        if (ROOT / name).is_file():
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, directory / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    for step in (("init",), ("add", "."), (*author, "commit", "-m", "All")):
        run_command("git", *step, cwd=directory)
    return directory


@pytest.fixture(scope="session")
def packages(source, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("dist")
    run_command(
        *UV, "build", "--sdist", "--wheel", "--python", sys.executable, "--out-dir", output_directory, cwd=source
    )
    return {
        "wheel": next(output_directory.glob("*.whl")),
        "sdist": next(output_directory.glob("*.tar.gz")),
        "git": f"git+{source.as_uri()}",
    }


@pytest.fixture(scope="session")
def run():
    return run_command


@pytest.fixture(scope="session")
def installed(packages, tmp_path_factory):
    """Returns the program directory of an environment with that package. Versions are not pinned, as users' are not."""
    return functools.cache(lambda kind: install_package(tmp_path_factory.mktemp(f"{kind} é"), packages[kind]))


@pytest.fixture(scope="session")
def install_extra(packages, tmp_path_factory):
    """Returns the program directory of an environment with that extra alone, until the next call.

    The extras take turns in one environment, so that the packages that they share are compiled to bytecode once.
    """
    directory, wheel_url = tmp_path_factory.mktemp("extras"), packages["wheel"].as_uri()
    return lambda extra, *uv_options: install_package(directory, f"seaspot[{extra}] @ {wheel_url}", *uv_options)
