import pytest

from tests.support.pipelines import define, loop, node, require, work_off, write


@pytest.fixture
def definition(receiver):
    """Makes one of everything that the API shows. An item of 0 fails it, and one of 1 is warned of."""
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
    """A run of it that has sent its callback, and waits for its review."""
    api.publish(definition)
    run = api.upload([1, 2]).json
    work_off()
    assert run["status"] == "waiting"
    return run
