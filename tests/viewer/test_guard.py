import queue

import pytest

from protopoint.errors import SettingError
from protopoint.viewer import listen


def test_the_page_is_served_on_loopback_with_a_policy_that_keeps_it_to_itself(client):
    page = client.get("")
    assert client.base_url.host == "127.0.0.1" and "<title>protopoint" in page.text
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert not any(name.startswith(("access-control", "set-cookie")) for name in page.headers)
    assert client.get("", headers={"Host": "localhost:9000"}).status_code == 200


def test_nothing_is_served_without_the_token(client):
    token = client.base_url.path.strip("/")
    for path in ("", "main.js", "api/overview", f"{token[:-1]}/api/positions", f"{token}x/", "é/"):
        refusal = client.get(f"{client.root}/{path}")
        assert refusal.status_code == 403 and token not in refusal.text


def test_other_hosts_and_origins_are_refused_even_with_the_token(client, session):
    for headers in ({"Host": "site.invalid"}, {"Host": "localhost.site.invalid"}, {"Origin": "null"}):
        assert client.get("api/overview", headers=headers).status_code == 403
    for headers in ({}, {"Origin": "http://site.invalid"}, {"Origin": client.root + "0"}):
        assert client.post("api/save", json={"revision": 0, "what": "cloud"}, headers=headers).status_code == 403
    assert not session.folder.exists()


def test_no_file_outside_the_page_is_served(client, source):
    for path in ("%2e%2e/app.py", "..%2fapp.py", "vendor/%2e%2e/%2e%2e/app.py", f"%2f{source}", "api/rgb", "vendor/"):
        assert client.get(path).status_code == 404


def test_the_address_given_to_the_browser_works_once(viewer, client, monkeypatch):
    opened = queue.Queue()
    monkeypatch.setattr("webbrowser.open", opened.put)
    viewer.open_browser()
    address = opened.get(timeout=10)
    assert client.base_url.path not in address
    assert client.get(address, follow_redirects=True).url == viewer.url
    assert client.get(address).status_code == 403


def test_a_bad_request_gets_one_line_and_changes_nothing(client, session):
    for answer, cause in (
        (client.act("save", what="cloud", path="../elsewhere.ply"), "path"),
        (client.act("explain", shown=10**6), "no point"),
        (client.act("visit", what="object", number=10**6), "has no object"),
        (client.act("visit", what="suggestion", number=8), "has no suggestion"),
        (client.act("apply", act="teach", code=2), "select some points"),
        (client.lasso(act="edit", code=77), "choose a class"),
        (client.lasso(act="teach", code=255), "only a class"),
        (client.lasso(act="erase"), "none of these points"),
        (client.act("add-class", name="two\nlines"), "needs a name"),
        (client.act("add-class", name=" "), "needs a name"),
        (client.act("add-class", name="Unknown"), "another name"),
        (client.act("add-class", name="BOX"), "already a class called box"),
        (client.act("add-class", name="shrub", code=2), "belongs to box"),
        (client.act("add-class", name="shrub", code=255), "no class"),
        (client.act("add-class", name="shrub", code=70_000), "from 0 to 65,535"),
        (client.act("rename", name="crate", code=2), "the model uses"),
        (client.act("undo"), "nothing to undo"),
        (client.act("redo"), "nothing to redo"),
        (client.post("api/undo", content="{", headers={"Origin": client.root}), "JSON"),
    ):
        assert answer.status_code == 400 and cause in answer.text and "\n" not in answer.text
    assert client.act("add-class", name="x" * 2**20).status_code == 413
    assert session.revision == 0 and not session.folder.exists()


def test_a_tab_cannot_teach_a_selection_that_it_does_not_show(client, session):
    client.lasso()
    assert client.act("apply", act="teach", code=2, revision=0).status_code == 409
    assert not session.steps


def test_a_port_in_use_is_named():
    with listen() as taken, pytest.raises(SettingError, match=f"port {taken.getsockname()[1]}: "):
        listen(taken.getsockname()[1])
