from contextlib import suppress
from typing import cast

from django.contrib.auth.models import User
from django.db import DatabaseError, InterfaceError
from django.db.models import QuerySet
from pydantic import Field
from rest_framework.exceptions import NotFound
from rest_framework.response import Response

from common.api.base import Endpoint, Query
from common.sql import columns, instance, prepared
from loops.api import shapes
from loops.models import Pipeline, Run, Step
from loops.runs.reading import current_steps, describe_run

READ_RUNS = ("loops.view_run", "loops.view_own_run")
WAIT_SECONDS = 30
RUN_ANSWERS: dict[int, object] = dict.fromkeys((200, 202, 422), shapes.Run)


class WaitQuery(Query):
    wait: bool = Field(False, description=f"Answer when the run ends or waits, or after {WAIT_SECONDS} seconds.")


class PipelineEndpoint(Endpoint):
    """Reaches pipelines and runs only through `pipelines` and `runs`, which apply the key's and the role's limits."""

    applies_key_limit = True

    @property
    def user(self) -> User:
        return cast(User, self.request.user)

    def pipelines(self) -> QuerySet[Pipeline]:
        published = Pipeline.objects.exclude(current=None)
        return published if self.key_limit is None else published.filter(slug__in=self.key_limit)

    def pipeline(self, slug: str) -> Pipeline:
        """One of `pipelines`, found faster."""
        if self.key_limit is None or slug in self.key_limit:
            published = f"SELECT {columns(Pipeline)} FROM loops_pipeline WHERE slug = %s AND current_id IS NOT NULL"
            for row in prepared(published, [slug]):
                return instance(Pipeline, row)
        raise NotFound("No Pipeline has this name or id.")

    def runs(self) -> QuerySet[Run]:
        runs = Run.objects.all() if self.user.has_perm("loops.view_run") else Run.objects.filter(user=self.user)
        return runs if self.key_limit is None else runs.filter(pipeline__slug__in=self.key_limit)


def answer_with(run: Run, waited: bool) -> Response:
    """The answer to an upload or a retry."""
    # The run is durable. A 503 now would have the client upload it again, so it gets what is known.
    steps: dict[str, Step] = {}
    with suppress(DatabaseError, InterfaceError):
        steps = run.saved_steps or current_steps([run])[run.id]
    statuses: dict[str, int] = {Run.Status.COMPLETED: 200, Run.Status.FAILED: 422} if waited else {}
    headers = {"Location": f"/api/v1/runs/{run.id}"}
    return Response(describe_run(run, steps), statuses.get(run.status, 202), headers=headers)
