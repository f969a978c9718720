"""Lineloop as a user gets it: installed in an environment of its own, far from the checkout."""

import re
import subprocess

import pytest
from django.conf import settings

from loops.definitions.starters import starters
from tests.support.api import Api
from tests.support.processes import EXCLUDE_NEWER, eventually

CHECKOUT = settings.BASE_DIR

pytestmark = [pytest.mark.installs, pytest.mark.timeout(900)]


def uv(*arguments):
    subprocess.run(["uv", "--quiet", *map(str, arguments)], check=True)


def from_wheel(folder):
    uv("build", CHECKOUT, "--out-dir", folder)
    return f"lineloop[embedded] @ {next(folder.glob('*.whl')).as_uri()}", {"LINELOOP_POSTGRES_BIN": "embedded"}


def from_git(folder):
    return f"lineloop @ git+{CHECKOUT.as_uri()}", {}


def files_in(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("source", [from_wheel, from_git])
def test_it_runs_a_file_and_serves_the_demo(source, processes, tmp_path, folder):
    requirement, programs = source(tmp_path / "dist")
    environment = tmp_path / "environment"
    uv("venv", environment)
    uv("pip", "install", "--python", environment, "--no-config", "--exclude-newer", EXCLUDE_NEWER, requirement)
    [installed] = environment.glob("lib/*/site-packages")
    processes.command = [environment / "bin/lineloop"]
    processes.environment |= {"DATABASE_URL": "", "LINELOOP_HOME": str(folder / "home"), **programs}
    if source is from_wheel:
        for name in ("templates", "examples"):
            assert files_in(installed / "lineloop" / name) == files_in(CHECKOUT / name)
            assert not (installed / name).exists()

    done = processes.call("run", CHECKOUT / "examples/invoices.yaml", CHECKOUT / "examples/invoice.json")
    assert (done.returncode, done.stderr) == (0, "")
    assert len(processes.call("pipeline", "starter").stdout.splitlines()) == len(starters())

    server = processes.start("serve", "--demo", "--port", 0)
    key = eventually(lambda: re.search(r"llk_\w+", processes.output(server)), 120)[0]
    api = Api(key, re.search(r"http://[\d.]+:\d+", processes.output(server))[0])
    assert {"completed", "failed"} <= {run["status"] for run in api.get("runs")["results"]}
    assert "/api/v1/runs" in api.get("/api/schema")["paths"]
    pages = "".join(api.request("GET", page).content.decode() for page in ("/admin/login/", "/api/docs"))
    static = set(re.findall(r'"(/static/[^"]+)"', pages))
    assert "/static/lineloop/admin.css" in static
    assert {api.request("GET", path).status for path in static} == {200}
    server.terminate()
    assert server.wait(60) == 0
