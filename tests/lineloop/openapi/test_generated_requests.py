"""Schemathesis sends each operation requests that fit the schema, and ones that do not.

It gets an environment of its own, because it needs an older jsonschema-rs than the product does.
"""

import subprocess

import pytest

from loops.models import Delivery, Download, Review
from tests.support.processes import EXCLUDE_NEWER, plain_environment

SCHEMATHESIS = ["uv", "tool", "run", "--quiet", "--exclude-newer", EXCLUDE_NEWER, "schemathesis>=4.32,<5"]
OPTIONS = [
    "--checks=not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
    *("--phases=examples,fuzzing", "--mode=all", "--max-examples=30", "--seed=1", "--max-redirects=0"),
    *("--generation-database=none", "--suppress-health-check=all", "--no-color"),
]


def existing(run):
    """Build a Schemathesis configuration with real ids. A generated id finds nothing, and so tests little."""
    models = {"reviews": Review, "deliveries": Delivery, "downloads": Download}
    parameters = {subject: f'id = "{model.objects.get().pk}"' for subject, model in models.items()} | {
        "runs": f'id = "{run["id"]}", node = "loop"',
        "documents": f'id = "{run["document"]}"',
        "pipelines": 'slug = "test"',
        "stores": 'slug = "main"',
    }
    return "".join(
        f'[[operations]]\ninclude-path-regex = "^/api/v1/{subject}/"\nparameters = {{{given}}}\n'
        for subject, given in parameters.items()
    )


@pytest.mark.installs
@pytest.mark.timeout(900)
def test_no_request_crashes_the_server_or_gets_an_answer_outside_the_schema(processes, waiting, tmp_path):
    _, api = processes.serve("--workers", 0, LINELOOP_ALLOW_NETWORKS="127.0.0.1/32")
    (tmp_path / "schemathesis.toml").write_text(existing(waiting))
    command = [*SCHEMATHESIS, "run", f"{api.url}/api/schema", f"--header=Authorization: Bearer {api.key}", *OPTIONS]
    # Publishing comes last: a generated definition might call any address, so nothing may be uploaded to one.
    for choice in ("exclude", "include"):
        subprocess.run(
            [*command, f"--{choice}-operation-id-regex=publishPipeline|changePipelineSettings"],
            cwd=tmp_path,
            env=plain_environment() | {"no_proxy": "127.0.0.1"},
            check=True,
        )
    assert len(api.get("runs")["results"]) > 10
