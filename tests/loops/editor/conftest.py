"""Fixtures that drive the editor through its view."""

import pytest

from loops.definitions.publishing import publish
from loops.editor.drafts import draft_of
from loops.models import Pipeline
from tests.support.admin import invoice_pipeline, staff


class Editor:
    """Uses the editor's view as its JavaScript does: each request names the revision of the previous response."""

    def __init__(self, pipeline, client):
        self.pk, self.client = pipeline.pk, client
        self.get()

    def url(self, page="editor"):
        return f"/admin/loops/pipeline/{self.pk}/{page}/"

    def _remember(self, response):
        assert response.status_code == 200
        self.html, self.screen = response.text, response.context["screen"]
        self.revision = self.screen.draft.revision
        return self.screen

    def get(self, **view):
        return self._remember(self.client.get(self.url(), view))

    def post(self, action, **fields):
        view = {"revision": self.revision, "node": fields.get("node", "")}
        return self._remember(self.client.post(self.url(), {"action": action, **fields}, query_params=view)).reply

    def do(self, action, **fields):
        reply = self.post(action, **fields)
        assert not reply.is_refusal, reply.notice

    def refusal(self, action, **fields):
        before = self.definition
        reply = self.post(action, **fields)
        assert reply.is_refusal
        assert self.definition == before
        return reply.notice

    def enter(self, node, path, text="", operation="text"):
        self.do("enter", node=node, path=path, operation=operation, text=text)

    @property
    def definition(self):
        return draft_of(Pipeline.objects.get(pk=self.pk)).definition

    @property
    def edges(self):
        return {(edge["from"], edge["to"]) for edge in self.definition["edges"]}

    def config(self, name):
        return next(node for node in self.definition["nodes"] if node["name"] == name).get("config")


@pytest.fixture
def edit(database):
    """Return a function that publishes a definition, by default the invoice pipeline, and opens it in the editor."""

    def open_editor(definition=None, role="admin", name=None):
        return Editor(publish(definition or invoice_pipeline()).version.pipeline, staff(role, name))

    return open_editor
