"""Sample data for `serve --demo`. It has its own pipelines and Stores, so it touches no real data."""

import secrets
import shlex
from collections.abc import Iterator

from django.conf import settings
from django.contrib.auth.models import User
from django.utils import timezone

from ingest.uploads import accept, document_at
from lineloop.accounts.keys import issue
from lineloop.models import ApiKey
from loops.definitions import text
from loops.definitions.publishing import publish
from loops.definitions.starters import starter
from loops.models import Pipeline
from loops.runs.reading import describe_run
from loops.runs.starting import run_inline
from loops.runs.wording import sentence

_USER = "lineloop-demo"


def set_up_demo(url: str) -> Iterator[str]:
    """Create a login, a key, two pipelines and four runs, and yield the lines to print."""
    examples = settings.BASE_DIR / "examples"
    password = secrets.token_hex(8)
    user = _demo_user(password)
    pipeline = _demo_pipeline(text.load((examples / "invoices.yaml").read_bytes()), user)
    with_review = _demo_pipeline(text.load(starter("review-and-notify").text.encode()), user)
    uploads = dict.fromkeys(["invoice.json", "invoice-bad-line.json", "invoice.pdf"], pipeline)
    for name, target in (uploads | {"invoice-bad-line.pdf": with_review}).items():
        run = run_inline(accept(target, document_at(examples / name), user, inline=True).run)
        yield f"  {name:22} {sentence(run, describe_run(run))}"
    key = issue(ApiKey(user=user))
    yield f"\nLog in at {url}/admin/\n  User:     {user.username}\n  Password: {password}"
    form = shlex.quote(f"file=@{examples / 'invoice.json'}")
    yield f"\nUpload an invoice:\n  curl -H 'Authorization: Bearer {key}' -F {form} \\"
    yield f"    '{url}/api/v1/pipelines/{pipeline.slug}/documents?wait=true'\n"


def _demo_user(password: str) -> User:
    """Create or reset the demo's user. The password and the key that an earlier demo printed stop working."""
    user, _ = User.objects.get_or_create(username=_USER, defaults={"is_staff": True, "is_superuser": True})
    user.set_password(password)
    user.save()
    ApiKey.objects.filter(user=user, revoked_at=None).update(revoked_at=timezone.now())
    return user


def _demo_pipeline(definition: dict, user: User) -> Pipeline:
    """Publish the definition with `demo-` before its slug and the slugs of its Stores."""
    definition["slug"] = f"demo-{definition['slug']}"
    definition["stores"] = [f"demo-{slug}" for slug in definition["stores"]]
    for node in definition["nodes"]:
        if node["type"] == "store":
            node["config"]["store"] = f"demo-{node['config']['store']}"
    return publish(definition, user).version.pipeline
