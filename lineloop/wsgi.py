from wsgiref.types import WSGIApplication

from django.core.wsgi import get_wsgi_application

from lineloop.cli import use_settings


def _build() -> WSGIApplication:
    use_settings(as_service=True)
    django_application = get_wsgi_application()

    from lineloop.web.bodies import with_chunked_bodies
    from loops.engine.heartbeat import heartbeat
    from loops.engine.memory import settle_collector

    # From the start: an import may be waiting for a Store that a frozen process has locked.
    heartbeat.start()
    settle_collector()
    return with_chunked_bodies(django_application)


application = _build()
