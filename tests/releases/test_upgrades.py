from pathlib import Path

import httpx
import psycopg
import pytest

from common.sql import query
from tests.support.api import Api
from tests.support.processes import eventually

# By the number of its dump: the last migration of each app.
RELEASES = {1: {"stores": "0001", "loops": "0001", "ingest": "0001"}}
LIBRARY_APPS = ("auth", "admin", "sessions", "axes", "procrastinate")


def shell(processes, program):
    """Run Python in `lineloop shell`, which does not migrate, and return what it prints."""
    done = processes.call("shell", "-c", program)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(params=RELEASES)
def released(request, processes):
    """A connection to a release's database, which is not migrated yet. The fixture `processes` uses it too."""
    query("CREATE DATABASE released")
    processes.environment["DATABASE_URL"] = url = (
        processes.environment["DATABASE_URL"].removesuffix("postgres") + "released"
    )
    targets = [*((app,) for app in LIBRARY_APPS), *RELEASES[request.param].items()]
    shell(
        processes, f"from django.core.management import call_command\nfor t in {targets}: call_command('migrate', *t)"
    )
    with psycopg.connect(url, autocommit=True) as database:
        database.execute((Path(__file__).parent / f"format-{request.param}.sql").read_text())
        yield database
    for process in processes.started:
        processes.kill(process)
    query("DROP DATABASE released WITH (FORCE)")


@pytest.fixture
def upgraded(released, processes):
    """A server of this version, started on a release's database."""
    key = processes.call("apikey", "upgrader", "--role", "admin").stdout.split()[-1]
    _, api = processes.serve()
    return Api(key, api.url)


# A clerk with an API key, two permissions of her own, one through a group, and an entry in the admin's log.
ACCOUNTS = """
    INSERT INTO auth_user (id, username, password, first_name, last_name, email, is_superuser, is_staff, is_active,
                           date_joined)
    VALUES (100, 'clerk', '!', '', '', '', false, true, true, now());
    INSERT INTO auth_user_user_permissions (user_id, permission_id)
    SELECT 100, id FROM auth_permission WHERE codename IN ('view_apikey', 'view_run');
    INSERT INTO auth_group (id, name) VALUES (100, 'key issuers');
    INSERT INTO auth_group_permissions (group_id, permission_id)
    SELECT 100, id FROM auth_permission WHERE codename = 'add_apikey';
    INSERT INTO auth_user_groups (user_id, group_id) VALUES (100, 100);
    INSERT INTO ingest_apikey (id, user_id, digest, prefix, pipelines, created_at)
    VALUES (100, 100, encode(sha256('llk_released'), 'hex'), 'llk_releas', '{}', now());
    INSERT INTO django_admin_log (action_time, user_id, content_type_id, object_id, object_repr, action_flag,
                                  change_message)
    SELECT now(), 100, id, '100', 'llk_releas', 2, 'Extended by a year.' FROM django_content_type
    WHERE (app_label, model) = ('ingest', 'apikey');
    INSERT INTO ingest_tally (pipeline_id, outcome, bucket, count, duration) VALUES (1, 'cancelled', 0, 7, '0');
"""
# Logs the clerk in as the release did, and prints her session's key.
LOG_IN = """
from django.test import Client
client = Client()
client.force_login(User.objects.get(username="clerk"), "django.contrib.auth.backends.ModelBackend")
print(client.session.session_key)
"""


def test_its_keys_permissions_and_logins_survive_a_backup_and_the_upgrade(released, processes, tmp_path):
    released.execute(ACCOUNTS)
    session = shell(processes, LOG_IN).split()[-1]
    assert processes.call("backup", str(tmp_path / "released.dump")).returncode == 0
    released.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    assert processes.call("restore", str(tmp_path / "released.dump")).returncode == 0
    _, api = processes.serve()

    program = httpx.Client(base_url=api.url, headers={"Authorization": "Bearer llk_released"})
    browser = httpx.Client(base_url=f"{api.url}/admin/lineloop/apikey/", cookies={"sessionid": session})
    with program, browser:
        assert [program.get(f"/api/v1/{path}").status_code for path in ("runs", "stores")] == [200, 403]
        assert 'lineloop_runs_total{pipeline="completed",status="cancelled"} 7.0' in program.get("/metrics").text
        assert "llk_releas" in browser.get("").text
        assert browser.get("add/").status_code == 200
        assert "Extended by a year." in browser.get("100/history/").text
    labels = released.execute("SELECT app_label FROM django_content_type WHERE model IN ('apikey', 'tally')")
    assert labels.fetchall() == [("lineloop",), ("lineloop",)]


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
    saved_pass = api.get(f"runs/{runs('blocked')[0]['id']}/steps/each/items/1")
    assert [(step["node"], step["status"]) for step in saved_pass["steps"]] == [
        ("vendor", "completed"),
        ("active", "completed"),
    ]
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
