"""The network tools, against mocks on loopback. No test connects to anything else."""

import asyncio
import gzip
import json
from urllib.parse import parse_qsl

import pytest
from scripted import Raw, Server
from toolbox_driver import Driver

from toolring import ConfigError
from toolring.toolbox import network_tools
from toolring.toolbox.network import tools as network
from toolring.toolbox.network.guard import Guard


class Mock(Server):
    def __init__(self, address):
        super().__init__(address)
        self.asked, self.replies = [], {}

    def on(self, path, body=b"", status=200, **headers):
        """No length is stated unless it is given. A length above the body's leaves the client waiting."""
        headers = {"content-length": None} | {name.replace("_", "-"): value for name, value in headers.items()}
        self.replies[path] = Raw(body if isinstance(body, bytes) else json.dumps(body), status, None, headers)
        return self.url + path

    def respond(self, received):
        self.asked.append((received.path, dict(parse_qsl(received.query)), received.headers))
        return self.replies[received.path]


@pytest.fixture
def mock(monkeypatch):
    for name in ("BRAVE_API_KEY", "SEARXNG_URL"):
        monkeypatch.delenv(name, raising=False)
    with Mock("127.0.0.1") as server:
        yield server


@pytest.fixture
def web(mock):
    services = {f"{name}_url": f"{mock.url}/{name}" for name in ("brave", "geocoding", "forecast")}
    usual = services | {"allowed_addresses": ["127.0.0.1"], "searches_per_minute": 1e6}
    return lambda **options: Driver(network_tools(**usual | options))


def test_the_guard_on_addresses():
    refused = """0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 169.254.1.1 172.16.0.1 192.168.1.1 192.0.0.200
        198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1%lo fc00::1 fec0::1 ff02::1 ::ffff:127.0.0.1 ::10.0.0.1
        64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1:: 2001::1"""
    public = ["1.2.3.4", "172.32.0.1", "2606:4700::1", "::ffff:1.2.3.4", "64:ff9b::1.2.3.4"]
    assert [one for one in [*refused.split(), *public] if Guard().allows_address(one)] == public
    own = Guard(private=["10.1.0.0/16"])
    assert [own.allows_address(one) for one in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1")] == [True, True, False]


def test_the_guard_on_domains():
    guard = Guard(["https://A.example/", "*.bücher.example"], "ads.a.example")
    allowed = ["http://a.example", "https://X.A.example.:8/p", "http://xn--bcher-kva.example"]
    others = ["http://ba.example", "http://a.example.b.example", "http://a.example@b.example", "", "http://["]
    assert [url for url in [*allowed, *others, "http://x.ADS.a.example./"] if guard.allows_url(url)] == allowed


@pytest.mark.parametrize(
    "option",
    [{"safe_search": "on"}, {"allowed_addresses": ["x"]}, {"blocked_domains": "a,b"}, {"searxng_url": "host:1"}],
)
def test_bad_settings(option):
    with pytest.raises(ConfigError):
        network_tools(**option)


def test_a_private_address_gets_no_request_however_it_is_spelled(mock, web):
    files, url = web(allowed_addresses=[]), mock.on("/", b"secret")
    for host in ("127.0.0.1", "localhost", "[::ffff:127.0.0.1]"):
        assert "is refused" in files.error("fetch_url", url=url.replace("127.0.0.1", host))
    for host in ("2130706433", "127.1"):
        files.error("fetch_url", url=url.replace("127.0.0.1", host))
    assert mock.asked == []


def test_each_redirect_is_checked(mock, web):
    try:
        second = Mock("127.0.0.2")
    except OSError:
        pytest.skip("This system has only one loopback address.")
    with second:
        mock.on("/b", status=307, location=second.on("/c", b"inside"))
        url = mock.on("/a", status=302, location="b")
        assert "127.0.0.2 is a private" in web().error("fetch_url", url=url)
        both = ["127.0.0.1", "127.0.0.2"]
        assert "not allowed" in web(allowed_addresses=both, blocked_domains=both[1]).error("fetch_url", url=url)
        assert second.asked == []
        assert web(allowed_addresses=both).ok("fetch_url", url=url) == f"[From {second.url}/c]\ninside"


def test_a_page_is_readable(mock, web):
    page = """<!doctype html><meta charset="windows-1252"><title>Café</title><style>p {}</style><nav>Menu</nav>
        <h2>Tea &amp;\n cake</h2><script>alert("<p>")</script>after<!-- note --><p hidden>unseen</p>
        <p>See <a href="../b?x=1">t<b>his</b></a>.<ul><li>one<li>two</ul><pre>if a:\n    b</pre>
        <table><tr><th>k<th>v<tr><td>1<td>2</table>"""
    url = mock.on("/d/a", page.encode("cp1252"), content_type="text/html")
    assert web().ok("fetch_url", url=url).split("\n")[1:] == [
        *("Café", "## Tea & cake", "after", f"See this ({mock.url}/b?x=1).", "- one", "- two"),
        *("if a:", "    b", "k | v", "1 | 2"),
    ]
    for body, end in {b"<p>a</body></html><p>b": "a\nb", b"<div>" * 3000 + b"x": "nested to read.]"}.items():
        assert web().ok("fetch_url", url=mock.on("/odd", body, content_type="text/html")).endswith(end)
    assert "no text" in web().ok("fetch_url", url=mock.on("/empty", content_type="text/html"))
    assert web().ok("fetch_url", url=mock.on("/deep", b"<div>" * 1500 + b"x", content_type="text/html")).endswith("x")


def test_a_long_page_comes_in_parts_and_a_compressed_one_is_cut(mock, web):
    files, url = web(), mock.on("/long", b"a" * 8000 + b"end")
    assert files.ok("fetch_url", url=url).endswith("a\n[Of 8,003 characters. Go on with start=8000.]")
    assert files.ok("fetch_url", url=url, start=8000).endswith("]\nend")
    assert "past the end" in files.error("fetch_url", url=url, start=8003)
    text = files.ok("fetch_url", url=mock.on("/bomb", gzip.compress(b"a" * 20_000_000, 1), content_encoding="gzip"))
    assert text.endswith(
        "[Of 5,000,000 characters. Go on with start=8000.]\n[Only the first 5,000,000 bytes were fetched.]"
    )


def test_pages_that_fail(mock, web):
    files = web()
    for url, reason in {
        mock.on("/gone", status=404): "404 Not Found",
        mock.on("/loop", status=301, location="/loop"): "more than 5 times",
        mock.on("/file", status=302, location="file:///a.txt"): "http or https",
        mock.on("/pdf", b"%PDF", content_type="application/pdf"): "application/pdf, not text",
        mock.on("/broken", b"not gzip", content_encoding="gzip"): "broken reply",
        mock.url.replace("//", "//me:word@"): "no password",
        mock.url.replace("http", "https"): "TLS",
        "http://[": "http or https",
    }.items():
        assert reason in files.error("fetch_url", url=url)
    assert "in 0.1 seconds" in web(timeout=0.1).error("fetch_url", url=mock.on("/slow", b"a", content_length="9"))


def test_weather(mock, web):
    paris = {"name": "Paris", "latitude": 48.85, "longitude": 2.35, "admin1": "Île-de-France", "country": "France"}
    mock.on("/geocoding", {"results": [paris, {"name": "Paris", "admin1": "Texas", "country": "United States"}]})
    now = {"weather_code": 61, "temperature_2m": 18.2, "relative_humidity_2m": 80, "wind_speed_10m": 9.5}
    daily = {"weather_code": [3], "temperature_2m_min": [11], "temperature_2m_max": [19], "precipitation_sum": [None]}
    mock.on("/forecast", {"current": {"time": "2025-05-01T09:15", **now}, "daily": {"time": ["2025-05-01"], **daily}})
    result = json.loads(web().ok("get_weather", city="Paris & co"))
    assert (result["place"], result["other_places"]) == (
        "Paris, Île-de-France, France",
        ["Paris, Texas, United States"],
    )
    assert list(result["now"].values()) == ["2025-05-01T09:15", "light rain", 18.2, 80, 9.5]
    assert result["days"] == [
        {"date": "2025-05-01", "sky": "overcast", "low_c": 11, "high_c": 19, "precipitation_mm": None}
    ]
    (_, first, _), (_, second, _) = mock.asked
    assert (first["name"], second["latitude"], second["timezone"]) == ("Paris & co", "48.85", "auto")
    assert (second["current"], second["daily"]) == (",".join(now), ",".join(daily))


@pytest.mark.parametrize(
    ("status", "body", "reason"),
    [
        (200, {"generationtime_ms": 0.5}, "No place called 'Xy'"),
        (400, {"error": True, "reason": "Parameter count is wrong."}, "Parameter count is wrong."),
        (503, b"", "Try again later"),
        (200, b"<html>", "did not answer with JSON"),
        (200, {"results": [{}]}, "unexpected form"),
    ],
)
def test_weather_that_fails(mock, web, status, body, reason):
    mock.on("/geocoding", body, status)
    assert reason in web().error("get_weather", city="Xy")


def test_brave(mock, web, monkeypatch):
    assert "BRAVE_API_KEY or SEARXNG_URL" in web().error("web_search", query="tea")
    monkeypatch.setenv("BRAVE_API_KEY", "key-0123456789\n")
    hosts = ["ads.example", *["a.example"] * 7]
    results = [{"title": "T", "url": f"https://{host}/", "description": "<strong>x</strong> &lt; y"} for host in hosts]
    mock.on("/brave", {"type": "search", "web": {"results": results}})
    files = web(blocked_domains=["ads.example"], safe_search="strict")
    assert (
        json.loads(files.ok("web_search", query="tea"))
        == [{"title": "T", "url": "https://a.example/", "excerpt": "x < y"}] * 5
    )
    _, query, headers = mock.asked[0]
    assert (query["q"], query["safesearch"], headers["X-Subscription-Token"]) == ("tea", "strict", "key-0123456789")
    assert "in the allowed domains" in web(allowed_domains="b.example").ok("web_search", query="tea")
    assert mock.asked[1][1]["q"] == "tea site:b.example"
    assert "1 to 50 words" in files.error("web_search", query=" ")
    mock.on("/brave", {"type": "search"})
    assert files.ok("web_search", query="tea") == "Nothing was found. Try other words."
    mock.on("/brave", {"error": {"code": "SUBSCRIPTION_TOKEN_INVALID", "detail": "key-0123456789"}}, 422)
    assert 'TOKEN_INVALID", "detail": "[key hidden]' in files.error("web_search", query="tea")
    mock.on("/brave", status=302, location=mock.on("/elsewhere"))
    assert "302" in files.error("web_search", query="tea")
    assert mock.asked[-1][0] == "/brave"


def test_searxng(mock, web, monkeypatch):
    monkeypatch.setenv("SEARXNG_URL", f"{mock.url}/sub/")
    files = web()
    mock.on("/sub/search", {"results": [{"url": None}, {"title": "T", "url": "https://a.example", "content": "c"}]})
    assert json.loads(files.ok("web_search", query="tea")) == [
        {"title": "T", "url": "https://a.example", "excerpt": "c"}
    ]
    assert mock.asked[0][1] == {"q": "tea", "format": "json", "safesearch": "1"}
    mock.on("/sub/search", {"results": [], "unresponsive_engines": [["one", "timeout"]]})
    assert "engines failed" in files.error("web_search", query="tea")
    mock.on("/sub/search", b"Forbidden", 403)
    assert "search.formats" in files.error("web_search", query="tea")


def test_searches_wait_their_turn_or_are_refused(mock, web, monkeypatch):
    mock.on("/search", {"results": []})
    files = web(searxng_url=mock.url, searches_per_minute=0.1)
    results = files.together(*[("web_search", {"query": word}) for word in "ab"])
    assert sorted("Too many searches" in result.text for result in results) == [False, True]
    assert len(mock.asked) == 1

    async def note(seconds):
        waits.append(round(seconds / 1000))

    waits, pace = [], network._Pace(0.06)
    monkeypatch.setattr(network, "LONGEST_WAIT", 1e9)
    monkeypatch.setattr(network.asyncio, "sleep", note)
    for _ in range(3):
        asyncio.run(pace.wait())
    assert waits == [0, 1, 2]
