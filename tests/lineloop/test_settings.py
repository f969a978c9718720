import subprocess
import sys

import pytest

from common.sql import query


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LINELOOP_SIGNING_KEY", "hunter2"),
        ("LINELOOP_EMAIL_FROM", "Accounts"),
        ("DATABASE_URL", "postgresql://lineloop:hunter2@localhost"),
        ("DATABASE_URL", "postgresql://lineloop:a@hunter2@localhost/lineloop"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(processes, name, value):
    done = processes.call("help", **{name: value})
    assert (done.returncode, name in done.stderr, "hunter2" in done.stderr) == (2, True, False)


def test_a_setting_is_taken_as_written_and_an_empty_one_as_absent(processes):
    key = "$" + "k" * 50
    empty = dict.fromkeys(("LINELOOP_URL", "LINELOOP_RECOVERY_SECONDS", "LINELOOP_EMAIL_FROM"), "")
    show = "from lineloop.settings import *; print(SECRET_KEY, LINELOOP_URL, LINELOOP_RECOVERY_SECONDS)"
    environment = processes.environment | empty | {"LINELOOP_SIGNING_KEY": key}
    printed = subprocess.check_output([sys.executable, "-c", show], env=environment, text=True)
    assert printed.split() == [key, "http://127.0.0.1:8000", "30.0"]


def test_the_settings_of_another_django_project_are_passed_over(processes):
    assert processes.call("pipeline", "starter", DJANGO_SETTINGS_MODULE="shop.settings").returncode == 0


@pytest.mark.parametrize(
    ("options", "cause"), [("OWNER operator ENCODING LATIN1", "the encoding LATIN1"), ("", "create no tables")]
)
def test_an_unfit_database_is_refused_with_its_cause(processes, options, cause):
    query("CREATE ROLE operator LOGIN")
    query(f"CREATE DATABASE unfit TEMPLATE template0 {options}")
    url = processes.environment["DATABASE_URL"].replace("//lineloop@", "//operator@").removesuffix("postgres")
    done = processes.call("apikey", "ada", "--role", "admin", DATABASE_URL=f"{url}unfit")
    query("DROP DATABASE unfit WITH (FORCE)")
    query("DROP ROLE operator")
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False)
