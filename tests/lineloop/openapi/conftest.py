import pytest

from tests.support.pipelines import define, loop, node, require, work_off, write


@pytest.fixture
def definition(receiver):
    """A pipeline that produces one of everything that the API shows. An item of 0 fails it; 1 gives a warning."""
    return define(
        loop(),
        require("{{ loop.payload.item != 0 }}", field="amount"),
        require("{{ loop.payload.item != 1 }}", "warn", severity="warning"),
        write(),
        node("file", "download", value="{{ upload.payload }}", format="json"),
        node("notify", "callback", url=receiver.url),
        node("review", "review", value="{{ upload.payload }}", editable=False),
        name="Everything",
        result="review",
    )


@pytest.fixture
def waiting(api, definition):
    """A run of that pipeline which has sent its callback, and waits for its review."""
    api.publish(definition)
    run = api.upload([1, 2]).json
    work_off()
    assert run["status"] == "waiting"
    return run
