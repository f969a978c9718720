import os
import runpy
from ipaddress import ip_network
from unittest.mock import patch

import pytest
from django.core.exceptions import ImproperlyConfigured

import lineloop.settings
from common.sql import query


def settings_for(**variables):
    """Evaluate the settings module with these environment variables, and return its names."""
    with patch.dict(os.environ, variables):
        return runpy.run_path(lineloop.settings.__file__)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("LINELOOP_SIGNING_KEY", "hunter2"),
        ("LINELOOP_WEBHOOK_SECRET", "$hunter2"),
        ("LINELOOP_EMAIL_FROM", "Accounts"),
        ("LINELOOP_RECOVERY_SECONDS", "5m"),
        ("LINELOOP_RECOVERY_SECONDS", "0"),
        ("LINELOOP_TIME_ZONE", "Berlin"),
        ("LINELOOP_LOG_LEVEL", "loud"),
        ("LINELOOP_ALLOW_NETWORKS", "intranet"),
        ("EMAIL_URL", "smtp://me:hunter2/x@localhost"),
        ("DATABASE_URL", "$hunter2"),
        ("DATABASE_URL", "postgresql://lineloop:hunter2@localhost"),
        ("DATABASE_URL", "postgresql://lineloop:a@hunter2@localhost/lineloop"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(name, value):
    with pytest.raises(ImproperlyConfigured, match=name) as error:
        settings_for(**{name: value})
    assert "hunter2" not in str(error.value)


def test_a_wrong_setting_stops_a_command_without_a_traceback(processes):
    done = processes.call("help", LINELOOP_SIGNING_KEY="hunter2")
    assert (done.returncode, done.stderr.startswith("lineloop: LINELOOP_SIGNING_KEY")) == (2, True)


def test_an_empty_variable_has_its_default():
    names = (
        "URL RECOVERY_SECONDS EMAIL_FROM ALLOWED_HOSTS ALLOW_NETWORKS SIGNING_KEY WEBHOOK_SECRET TIME_ZONE LOG_LEVEL"
    )
    empty = settings_for(DATABASE_URL="", EMAIL_URL="", **{f"LINELOOP_{name}": "" for name in names.split()})
    assert [name for name, value in settings_for().items() if name.isupper() and empty[name] != value] == []


def test_values_are_taken_as_written():
    key = "$" + "k" * 50
    loaded = settings_for(
        LINELOOP_SIGNING_KEY=key,
        LINELOOP_URL="http://[::1]:8000/",
        LINELOOP_ALLOWED_HOSTS="a.test, b.test c.test",
        LINELOOP_ALLOW_NETWORKS="10.1.0.0/16, 127.0.0.1/32",
        LINELOOP_RECOVERY_SECONDS="2.5",
        EMAIL_URL="smtp+tls://me:p%40ss@mail.test",
        DATABASE_URL="postgresql://me:p%40ss@%2Frun%2FPostgres/a+b?sslmode=require",
    )
    assert (loaded["SECRET_KEY"], loaded["LINELOOP_RECOVERY_SECONDS"]) == (key, 2.5)
    assert loaded["ALLOWED_HOSTS"] == ["a.test", "b.test", "c.test", "[::1]"]
    assert loaded["LINELOOP_ALLOW_NETWORKS"] == [ip_network("10.1.0.0/16"), ip_network("127.0.0.1/32")]
    mail = [loaded[f"EMAIL_{name}"] for name in ("HOST", "PORT", "HOST_USER", "HOST_PASSWORD", "USE_TLS")]
    assert mail == ["mail.test", 587, "me", "p@ss", True]
    database = loaded["DATABASES"]["default"]
    assert [database[name] for name in ("HOST", "NAME", "PASSWORD")] == ["/run/Postgres", "a+b", "p@ss"]
    assert database["OPTIONS"]["sslmode"] == "require"


def test_the_settings_of_another_django_project_are_ignored(processes):
    assert processes.call("pipeline", "starter", DJANGO_SETTINGS_MODULE="shop.settings").returncode == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [("OWNER operator ENCODING LATIN1", "the encoding LATIN1"), ("", "not let this role create tables")],
)
def test_an_unfit_database_is_refused_with_its_cause(processes, options, cause):
    query("CREATE ROLE operator LOGIN")
    query(f"CREATE DATABASE unfit TEMPLATE template0 {options}")
    url = processes.environment["DATABASE_URL"].replace("//lineloop@", "//operator@").removesuffix("postgres")
    done = processes.call("apikey", "ada", "--role", "admin", DATABASE_URL=f"{url}unfit")
    query("DROP DATABASE unfit WITH (FORCE)")
    query("DROP ROLE operator")
    assert (done.returncode, cause in done.stderr, "Traceback" in done.stderr) == (2, True, False)
