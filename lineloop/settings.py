"""Everything that an operator sets comes from the environment; docs/operations.md lists it."""

import os
from datetime import timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

from django.core.exceptions import ImproperlyConfigured

from common.values.limits import MEGABYTE
from lineloop.config.address import address_settings
from lineloop.config.database import database_settings
from lineloop.config.home import find_home, generated_secret
from lineloop.config.outbound import allowed_networks, mail_settings, sender, webhook_secret
from lineloop.monitoring.logs import logging_settings

_PACKAGE = Path(__file__).resolve().parent
# The folder of templates/ and examples/: the root of a checkout, or this package in a wheel.
BASE_DIR = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
LINELOOP_HOME = find_home()
LINELOOP_URL = (os.environ.get("LINELOOP_URL") or "http://127.0.0.1:8000").rstrip("/")
try:
    LINELOOP_RECOVERY_SECONDS = float(os.environ.get("LINELOOP_RECOVERY_SECONDS") or 30)
except ValueError:
    LINELOOP_RECOVERY_SECONDS = 0
if not 1 <= LINELOOP_RECOVERY_SECONDS <= 86_400:
    raise ImproperlyConfigured("LINELOOP_RECOVERY_SECONDS must be a number from 1 to 86400.")

DEBUG = False
# Not LINELOOP_SECRET_...: pipelines can read those.
SECRET_KEY = os.environ.get("LINELOOP_SIGNING_KEY") or generated_secret(LINELOOP_HOME, "secret-key")
if len(SECRET_KEY) < 50:
    raise ImproperlyConfigured("LINELOOP_SIGNING_KEY needs 50 characters or more, as `openssl rand -hex 32` gives.")
ALLOWED_HOSTS = (os.environ.get("LINELOOP_ALLOWED_HOSTS") or "localhost,127.0.0.1,[::1]").replace(",", " ").split()
vars().update(address_settings(LINELOOP_URL, ALLOWED_HOSTS))

LINELOOP_ALLOW_NETWORKS = allowed_networks(os.environ.get("LINELOOP_ALLOW_NETWORKS", ""))
LINELOOP_WEBHOOK_SECRET = webhook_secret(os.environ.get("LINELOOP_WEBHOOK_SECRET", ""), LINELOOP_HOME)
EMAIL_URL = os.environ.get("EMAIL_URL", "")
vars().update(mail_settings(EMAIL_URL))
EMAIL_TIMEOUT = 20
DEFAULT_FROM_EMAIL = sender(os.environ.get("LINELOOP_EMAIL_FROM") or "Lineloop <lineloop@localhost>")

DATABASES = {"default": database_settings(os.environ.get("DATABASE_URL", ""))}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "procrastinate.contrib.django",
    "common",
    "stores",
    "loops",
    "ingest",
    # After the apps with built-in node types, because it loads those of other packages.
    "lineloop",
    "axes",
    "lineloop.web.admin.SiteConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "lineloop.web.bodies.refuse_large_bodies",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "lineloop.urls"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [BASE_DIR / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
# Failed logins are counted in the database, so the limit holds across web processes.
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
# By both: colleagues often share one address, and by name alone a stranger could lock anybody out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True
AXES_LOCKOUT_TEMPLATE = "admin/locked_out.html"

STATIC_URL = "/static/"
STATICFILES_DIRS = [BASE_DIR / "templates" / "static"]
# Served from where they are installed, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True

USE_I18N = False
TIME_ZONE = os.environ.get("LINELOOP_TIME_ZONE") or "UTC"
try:
    ZoneInfo(TIME_ZONE)
except (KeyError, ValueError, OSError):
    raise ImproperlyConfigured("LINELOOP_TIME_ZONE is the name of a time zone, such as Europe/Berlin.") from None

# The upload limit, and room for multipart's headers.
DATA_UPLOAD_MAX_MEMORY_SIZE = FILE_UPLOAD_MAX_MEMORY_SIZE = 25 * MEGABYTE + 16 * 1024

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["lineloop.accounts.keys.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["lineloop.web.responses.ExactJSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "lineloop.web.responses.AlwaysJSON",
    "DEFAULT_PARSER_CLASSES": [],
    "DEFAULT_METADATA_CLASS": None,
    "EXCEPTION_HANDLER": "lineloop.web.responses.handle_exception",
    "DEFAULT_SCHEMA_CLASS": "lineloop.openapi.operations.Operations",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Lineloop",
    "DESCRIPTION": "Numbers are exact decimals: read them as such, not as floats. Answers may gain keys.",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "COMPONENT_SPLIT_PATCH": False,
    "SCHEMA_PATH_PREFIX": "/api/v1",
    "POSTPROCESSING_HOOKS": ["lineloop.openapi.definitions.add_definition"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"deepLinking": True, "validatorUrl": None, "defaultModelsExpandDepth": 0},
}

LOGGING = logging_settings(os.environ.get("LINELOOP_LOG_LEVEL") or "warning")
