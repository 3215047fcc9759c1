"""The commands `check` and `init`."""

import re

from gateway import Gateway
from tests.support.command import gateway
from tests.support.manifests import ref
from tests.support.server import Server
from tests.support.specs import fields, operation, saved, spec

DEPOT = spec(
    {
        "POST /a": operation("add", body=fields(a=ref("Absent"), b={"pattern": "("}), summary="Add"),
        "DELETE /a": operation("wipe"),
    },
    security=[{"token": []}],
    components={"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
)


def test_check_gives_the_place_and_the_fix_and_passes_on_warnings(tmp_path):
    done = gateway("check", saved(tmp_path, DEPOT))
    assert done.returncode == 0, done.stderr
    for said in (
        "POST /a: The reference #/components/schemas/Absent",
        "add: The pattern ( does not compile",
        "add, wipe: No credential is set for this. Set GATEWAY_TOKEN",
        "wipe: No description",
        "wipe: This DELETE names no single item",
        "--base-url",
        "tokens.",
    ):
        assert said in done.stdout


def test_an_unset_variable_warns_and_a_missing_file_is_an_error(tmp_path):
    saved(tmp_path, DEPOT)
    api = "spec: spec.json, auth: {token: '${ABSENT}'}, tls: {ca: absent.pem}"
    done = gateway("check", saved(tmp_path, f"apis: {{depot: {{{api}}}}}", "config.yaml"))
    assert done.returncode == 2
    assert re.search("warning: .*Set ABSENT", done.stdout)
    assert "error: apis.depot.tls.ca" in done.stdout


def test_validate_adds_the_rules_of_openapi(tmp_path):
    done = gateway("check", saved(tmp_path, spec({"GET /a": operation("a")}, info={})), "--validate")
    assert done.returncode == 2
    assert "'title' is a required property" in done.stdout


def test_init_writes_a_file_that_loads_and_never_overwrites(tmp_path):
    config = tmp_path / "config.yaml"
    with Server({"/openapi.json": DEPOT | {"info": {"title": "7: a\nb: ${X} #"}}}) as server:
        options = ["--include", "add", "--header", "X-Api.Key: hunter2", "--header", "X-Tenant: ${literal}"]
        assert gateway("init", server.url, *options, cwd=tmp_path).returncode == 0
        text = config.read_text()
        (tool,) = Gateway(config).tools
    assert (tool.name, tool.api.address) == ("add", server.url)
    assert tool.api.settings.headers["X-Tenant"] == "${literal}"
    assert "hunter2" not in text
    assert gateway("init", saved(tmp_path, DEPOT), cwd=tmp_path).returncode == 2
    assert config.read_text() == text

    config.write_text(re.sub(r"# (\w+: [\[{\"t])", r"\1", text))
    assert Gateway(config).settings.model.temperature == 0.2
