"""The WSGI application."""

from wsgiref.types import WSGIApplication

from django.core.wsgi import get_wsgi_application

from lineloop.cli import use_settings
from lineloop.startup import load_django


def _build() -> WSGIApplication:
    use_settings(as_service=True)
    load_django()
    django_application = get_wsgi_application()

    from lineloop.web.bodies import with_chunked_bodies
    from loops.engine.heartbeat import heartbeat
    from loops.engine.memory import tune_garbage_collector

    # Start it before any run does: an import of entries may wait for a Store that a frozen process has locked, and
    # only a lease heartbeat ends such a process's connections.
    heartbeat.start()
    tune_garbage_collector()
    return with_chunked_bodies(django_application)


application = _build()
