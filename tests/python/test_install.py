"""Building and installing the package, away from the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import dotperf
import pytest
from support import DATA, DOTPERF, ROOT, run

PIP = [sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-cache-dir"]
# Without optimization, since these compile all of the library.
CLEAN = {k: v for k, v in os.environ.items() if k not in ("DOTPERF_BUILD", "PYTHONPATH")} | {"CFLAGS": "-O0"}


def check_installed(site: Path) -> None:
    script = (
        'import dotperf, polars; print(polars.DataFrame(dotperf.open(".perf").samples()).group_by("symbol").len());'
        "print(dotperf.__file__)"
    )
    (site.parent / ".perf").symlink_to(DATA / "format1/recording")
    output = run(sys.executable, "-c", script, cwd=site.parent, env=CLEAN | {"PYTHONPATH": str(site)})
    assert "hot" in output and str(site) in output
    assert {"py.typed", "__init__.pyi", "_core.abi3.so"} <= set(os.listdir(site / "dotperf"))
    assert "Tag: cp39-abi3-linux" in next(site.glob("*.dist-info/WHEEL")).read_text()
    metadata = next(site.glob("*.dist-info/METADATA")).read_text().splitlines()
    assert all("; extra == " in line for line in metadata if line.startswith("Requires-Dist"))
    assert "add" in run(site / "bin/dotperf-fleet", "--help", env=CLEAN | {"PYTHONPATH": str(site)})


@pytest.fixture
def clone(tmp_path: Path) -> Path:
    if subprocess.run(["git", "-C", ROOT, "cat-file", "-e", "HEAD:./setup.py"]).returncode:
        pytest.skip("this is not a git checkout")
    run("git", "clone", "-q", f"file://{ROOT}", tmp_path / "clone")
    return tmp_path / "clone"


def test_from_a_git_url(clone: Path, tmp_path: Path) -> None:
    run(*PIP, "--target", tmp_path / "site", f"git+file://{clone}", cwd=tmp_path, env=CLEAN)
    check_installed(tmp_path / "site")


def test_from_a_source_distribution(clone: Path, tmp_path: Path) -> None:
    run(sys.executable, "-m", "build", "--sdist", "--no-isolation", "-o", tmp_path, clone, env=CLEAN)
    run(*PIP, "--target", tmp_path / "site", *tmp_path.glob("*.tar.gz"), cwd=tmp_path, env=CLEAN)
    check_installed(tmp_path / "site")


def test_a_missing_library_is_named_with_its_packages(clone: Path, tmp_path: Path) -> None:
    (tmp_path / "jansson.h").write_text("#error it is missing\n")
    command = [*PIP, "--target", str(tmp_path / "site"), str(clone)]
    done = subprocess.run(command, env=CLEAN | {"CPPFLAGS": f"-I{tmp_path}"}, capture_output=True, text=True)
    assert done.returncode != 0
    assert "'apt-get install libjansson-dev'" in done.stderr and "'dnf install jansson-devel'" in done.stderr


def test_a_library_that_cannot_be_loaded_is_named_with_its_packages(tmp_path: Path) -> None:
    (tmp_path / "dotperf").mkdir()
    for file in Path(dotperf.__path__[0]).glob("*.*"):
        (tmp_path / "dotperf" / file.name).write_bytes(file.read_bytes().replace(b"libdw.so.1\0", b"libdw.so.9\0"))
    done = subprocess.run([sys.executable, "-c", "import dotperf"], cwd=tmp_path, capture_output=True, text=True)
    assert "install libdw1 on Debian or Ubuntu, or elfutils-libs on Fedora" in done.stderr


@pytest.mark.parametrize("age", ["oldest", "newest"])
def test_the_same_files_work_in_other_pythons(age: str) -> None:
    python = ROOT / f"build/conda/python-{age}/bin/python"
    if not python.exists():
        pytest.skip(f"the {age} Python is not installed")
    script = """if True:
        import dotperf, sys
        recording = dotperf.open(sys.argv[1])
        print(dotperf.__version__, recording.info()["samples"], [(s, s.stack) for s in recording.samples()])
    """
    arguments = ["-Werror", "-Wignore::UserWarning", "-Xdev", "-c", script, str(DATA / "format1/recording")]
    output = run(python, *arguments, env=os.environ | {"PYTHONPATH": str(Path(dotperf.__path__[0]).parent)})
    assert output == run(sys.executable, *arguments)
    assert output.split()[0] == run(DOTPERF, "--version").split()[1]


def test_importing_loads_next_to_nothing() -> None:
    script = "import os, sys; old = set(sys.modules); import dotperf; print(*set(sys.modules) - old)"
    loaded = run(sys.executable, "-S", "-c", script, cwd=Path(dotperf.__path__[0]).parent).split()
    assert {name.split(".")[0] for name in loaded} <= {"dotperf", "__future__", "time"}
