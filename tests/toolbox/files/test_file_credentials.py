"""Well-known credential files are closed to every file tool."""

import pytest
from toolbox_driver import Driver, snapshot

from toolring.toolbox import file_tools, reckoning_tools

SECRET = '"made-up-secret"'
CLOSED = """
    .ssh/id_rsa .ssh/work .SSH/keys/deploy backup/id_ed25519 .aws/credentials .aws/sso/cache/a.json .netrc _netrc .npmrc
    app/.npmrc .pgpass .git/config sub/.git/modules/a/config .git-credentials .pypirc .docker/config.json .kube/config
    .config/gh/hosts.yml .config/gcloud/credentials.db .gnupg/private-keys-v1.d/a .cargo/credentials.toml tls/site.key
    client.p12 .netrc.bak .npmrc~ service-account.json serviceAccountKey.json
""".split()  # noqa: SIM905
OPEN = """
    .ssh/id_rsa.pub .ssh/known_hosts .ssh/config .git/HEAD .aws/task.json config credentials.py id_rsa.md docs/netrc.md
    .npmrc.example .docker/Dockerfile
""".split()  # noqa: SIM905


def put(path, text=SECRET):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize("path", CLOSED)
def test_no_tool_reads_or_changes_a_credential(tmp_path, path):
    put(tmp_path / path)
    (tmp_path / "link").symlink_to(path)
    files, before = Driver([*file_tools(tmp_path), *reckoning_tools(tmp_path)]), snapshot(tmp_path)
    for name in (path, "link"):
        assert "may hold secrets" in files.error("read_file", path=name)
        assert "may hold secrets" in files.error("grep", pattern="made", path=name)
        assert "may hold secrets" in files.error("query_json", path=name, query="@")
        assert "may hold secrets" in files.error("copy_file", source=name, destination="copy")
    files.error("move_file", source=path, destination="moved")
    files.error("write_file", path=path, content="")
    files.error("edit_file", path=path, old_text="made", new_text="x")
    files.error("delete_file", path=path)
    assert files.ok("grep", pattern="made").startswith("No line matches")
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("path", OPEN)
def test_their_neighbours_are_read(tmp_path, path):
    put(tmp_path / path, "plain")
    assert Driver(file_tools(tmp_path)).ok("read_file", path=path) == "plain"


@pytest.mark.parametrize("path", [".ssh/work", ".aws/credentials", ".git/config", ".config/gh/hosts.yml"])
def test_the_folder_may_be_the_one_that_holds_them(tmp_path, path):
    put(file := tmp_path / path)
    assert "may hold secrets" in Driver(file_tools(file.parent)).error("read_file", path=file.name)


def test_a_credential_is_closed_where_its_link_leads(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for path in ("ssh/work", "netrc", "npm", "bashrc"):
        put(tmp_path / "dotfiles" / path)
    for link, target in {".ssh": "ssh", ".netrc": "netrc", "dotfiles/.npmrc": "npm", ".bashrc": "bashrc"}.items():
        (tmp_path / link).symlink_to(tmp_path / "dotfiles" / target)
    assert Driver(file_tools(tmp_path / "dotfiles")).ok("grep", pattern="made").startswith(f"bashrc:1:{SECRET}\n[Skip")
    assert "may hold secrets" in Driver(file_tools(tmp_path / "dotfiles/ssh")).error("read_file", path="work")


def test_a_pem_file_is_closed_if_it_holds_a_private_key(tmp_path):
    put(tmp_path / "site.pem", "-----BEGIN CERTIFICATE-----")
    put(tmp_path / "both.pem", "-----BEGIN CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY-----")
    files = Driver(file_tools(tmp_path))
    assert "CERTIFICATE" in files.ok("read_file", path="site.pem")
    assert "may hold secrets" in files.error("read_file", path="both.pem")
