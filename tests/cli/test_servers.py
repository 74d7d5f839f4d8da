"""A BASERATE_HOME that is shared, full, read-only or damaged, tested without mocks."""

import json
import os
import shlex
import subprocess

import pytest

from driving import opened
from helpers import cli, cli_json, saved, table
from terminal import BASERATE


def run_on_tmpfs(folder, options, script):
    """Run a shell script with a private tmpfs mounted on the folder."""
    mount = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    mounted = f"mount -t tmpfs -o {options} none {shlex.quote(str(folder))}"
    try:
        subprocess.run([*mount, mounted], check=True, capture_output=True)
    except OSError, subprocess.CalledProcessError:
        pytest.skip("unprivileged mounts are not allowed on this system")
    return subprocess.run([*mount, f"{mounted} && {script}"], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("options", "cause"), [("size=4k", "No space left on device"), ("ro", "Read-only file system")]
)
def test_a_command_still_works_if_the_home_cannot_be_written(options, cause, home, tmp_path):
    path, command = saved(table(), tmp_path / "a.csv"), shlex.quote(BASERATE)
    script = (
        f"{command} audit {path} --model ncentroid --fast --json && find {home} -name '*.draft' -o -name '*.npz' >&2"
    )
    ran = run_on_tmpfs(home, options, script)
    assert ran.returncode == 0, ran.stderr
    assert cause in ran.stderr and "Traceback" not in ran.stderr
    assert ".draft" not in ran.stderr and ".npz" not in ran.stderr  # `find` listed no leftover file
    assert json.loads(ran.stdout)["checks"][0]["outcome"] == "clear"


def test_two_instances_share_a_home(home, tmp_path):
    command = [
        BASERATE,
        "run",
        saved(table(3_000), tmp_path / "a.csv"),
        "--model",
        "ncentroid,dtree",
        "--jobs",
        "1",
        "--json",
    ]
    both = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = ([run["metrics"] for run in json.loads(each.communicate()[0])] for each in both)
    assert first == second
    assert len(cli_json("runs")) == len(list((home / "results").iterdir())) == 2


async def test_a_damaged_result_is_run_again_and_the_app_says_so(home, tmp_path):
    path = saved(table(), tmp_path / "a.csv")
    other, damaged = (run["id"] for run in cli_json("run", path, "--model", "dtree,ncentroid"))
    file = home / "results" / f"{damaged}.npz"
    file.write_bytes(file.read_bytes()[:2_000])
    assert "damaged" in cli("runs").stderr
    untouched = (home / "results" / f"{other}.npz").stat().st_mtime_ns
    async with opened(path, ["dtree", "ncentroid"], stored=False) as app:
        await app.settle()
        assert f"{damaged} was damaged, so it was run again" in app.notices
    assert len(cli_json("runs")) == 2 and (home / "results" / f"{other}.npz").stat().st_mtime_ns == untouched


def test_the_doctor(home, monkeypatch):
    facts = {(fact["name"], fact["state"]): fact["detail"] for fact in cli_json("doctor")}
    assert str(home) in facts["results", "ok"] and "numba" in facts["libraries", "ok"]
    assert "cicids2017" in facts["data", "missing"] and "cores" in facts["machine", "ok"]
    monkeypatch.setenv("BASERATE_HOME", os.devnull)
    assert "Set BASERATE_HOME" in cli("doctor", status=1).stdout
