from pathlib import Path

import psycopg
import pytest

from common.sql import query
from tests.support.api import Api
from tests.support.processes import eventually

# By the number of its dump: the last migration of each app.
RELEASES = {1: {"stores": "0001", "loops": "0001", "ingest": "0001"}}


@pytest.fixture(params=RELEASES)
def upgraded(request, processes):
    """A server of this version, started on a release's database."""
    query("CREATE DATABASE released")
    processes.environment["DATABASE_URL"] = url = (
        processes.environment["DATABASE_URL"].removesuffix("postgres") + "released"
    )
    for arguments in [("auth",), ("procrastinate",), *RELEASES[request.param].items()]:
        assert (done := processes.call("migrate", *arguments)).returncode == 0, done.stderr
    with psycopg.connect(url) as database:
        database.execute((Path(__file__).parent / f"format-{request.param}.sql").read_text())
    key = processes.call("apikey", "upgrader", "--role", "admin").stdout.split()[-1]
    server, api = processes.serve()
    yield Api(key, api.url)
    processes.kill(server)
    query("DROP DATABASE released WITH (FORCE)")


def test_its_data_opens_and_its_runs_go_on_under_todays_rules(upgraded):
    api = upgraded

    def runs(slug):
        return sorted(api.get(f"runs?pipeline={slug}")["results"], key=lambda run: run["createdAt"])

    def ended(run):
        def outcome():
            now = api.get(f"runs/{run['id']}")
            return now["finishedAt"] and (now["error"]["node"] if now["error"] else now["status"])

        return eventually(outcome)

    def approved(run):
        [review] = api.get(f"reviews?run={run['id']}")["results"]
        assert api.post(f"reviews/{review['id']}/approve").status == 200
        return ended(run)

    def values(key):
        return [entry["value"] for entry in api.get(f"stores/main/entries?key={key}")["results"]]

    assert [ended(*runs(slug)) for slug in ("completed", "failed", "queued")] == ["completed", "require", "completed"]
    assert api.get(f"runs/{runs('failed')[0]['id']}/steps/loop/items/1")["item"] == -4
    assert (ended(*runs("paused")), values("passes"), values("lines")) == ("completed", [0, 1, 2], [1, 2, 5])

    # Their steps do not say what they read, and are checked all the same.
    for slug in ("reviewed-step", "reviewed-run"):
        assert (list(map(approved, runs(slug))), values(slug)) == (["completed", "fits"], [60])
    api.post("stores/vendors/entries", [{"key": "vendor", "value": "blocked"}, {"key": "sku", "value": 1}])
    assert (approved(*runs("blocked")), values("blocked")) == ("active", [])
    assert (api.post(f"runs/{runs('retried')[0]['id']}/retry?wait=true").status, values("retried")) == (200, [60])

    assert (approved(*runs("stored-early")), values("missed"), values("M%C3%BCller")) == ("completed", [1, 2], [1])

    [held] = runs("held")
    assert (approved(held), values("held")) == ("completed", [1])
    assert (
        api.request("GET", api.get(f"runs/{held['id']}/steps/file")["payload"]["url"].partition("/api/v1/")[2]).status
        == 200
    )
