"""The baseline, or floor: a bare DRF view that checks an invoice's lines by hand and stores them with one COPY.

It has no keys, no history and no recovery, and its table has only a primary key. It runs as a script,
without the rest of Lineloop, on the socket whose file descriptor is its argument.
"""

import json
import logging
import os
import socket
import sys
from decimal import Decimal

import waitress
from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import path
from psycopg.conninfo import conninfo_to_dict

_database = conninfo_to_dict(os.environ["DATABASE_URL"])
settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["127.0.0.1"],
    SECRET_KEY="unused",
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": _database.pop("dbname"),
            "OPTIONS": _database,
            "CONN_MAX_AGE": None,
        }
    },
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": [],
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "UNAUTHENTICATED_USER": None,
    },
)
application = get_wsgi_application()

from rest_framework.decorators import api_view  # noqa: E402
from rest_framework.response import Response  # noqa: E402


@api_view(["POST"])
def upload(request):
    rows = []
    for index, item in enumerate(json.loads(request.body, parse_float=Decimal)["lineItems"]):
        sku, total = item["sku"].strip().upper(), item["quantity"] * item["unitPrice"]
        if item["quantity"] <= 0 or total != item["amount"]:
            return Response({"itemIndex": index}, 422)
        rows.append(
            (sku, f'{{"sku":{json.dumps(sku)},"description":{json.dumps(item["description"])},"total":{total}}}')
        )
    with connection.cursor() as cursor, cursor.copy("COPY floor (key, value) FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
    return Response({"committed": len(rows)})


urlpatterns = [path("upload", upload)]
logging.basicConfig(level=logging.ERROR)
# One thread, because the client sends one request at a time, and more would each open a connection.
waitress.serve(application, sockets=[socket.socket(fileno=int(sys.argv[1]))], threads=1, recv_bytes=256 * 1024)
