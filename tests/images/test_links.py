"""Photos that are downloaded from a table's links."""

import asyncio
import shutil
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest
from aiohttp import web

from harness.images import downloads as links
from harness.images.sources import MissingPhoto
from tests.support.command import evaluate, run
from tests.support.layouts import write_table
from tests.support.loopback import serving
from tests.support.published import TRIPLETS, BioInteract
from tests.support.specimens import photo_bytes
from tests.support.waiting import until


class Host:
    def __init__(self):
        self.hits, self.now, self.most, self.mended = Counter(), 0, 0, False
        self.clock = 0

    async def serve(self, request):
        name = request.match_info["name"]
        self.hits[name] += 1
        self.now += 1
        self.most = max(self.most, self.now)
        await until(lambda: self.most > 1)
        await asyncio.sleep(0.05)
        self.now -= 1
        if name == "busy" and self.hits[name] == 1:
            raise web.HTTPTooManyRequests(headers={"Retry-After": "0"})
        if name.startswith("away"):
            raise web.HTTPTooManyRequests(headers={"Retry-After": "120"})
        if name == "dead" and not self.mended:
            raise web.HTTPNotFound
        if name == "moved":
            raise web.HTTPFound("/7")
        if name == "escape":
            raise web.HTTPFound(Path("photo.jpg").absolute().as_uri())
        if name == "endless":
            response = web.StreamResponse()
            await response.prepare(request)
            # The clock stands still until the good link is safe, and then a byte takes a minute.
            await until(lambda: any(Path("cache/photos").glob("*")))
            for _ in range(200):
                self.clock += 60
                await response.write(b"x")
                await asyncio.sleep(0.005)
            return response
        bodies = {"page": b"<html>Gone</html>", "huge": photo_bytes(0) + bytes(200_000)}
        return web.Response(
            body=bodies.get(name) or photo_bytes(int(name) if name.isdigit() else 99)
        )


@pytest.fixture
def host():
    host = Host()
    with serving([web.get("/{name}", host.serve)]) as host.url:
        yield host


def linked(tmp_path, urls):
    data = BioInteract(tmp_path / "data", TRIPLETS[:1], len(urls))
    shutil.rmtree(data.root / "images")
    for row, url in zip(data.rows, urls, strict=True):
        row["imageURL"] = url
    data.save()
    return data


def test_downloads_are_concurrent_polite_and_made_once(tmp_path, host, provider):
    data = linked(tmp_path, [f"{host.url}/{name}" for name in [*range(10, 30), "busy", "moved"]])
    assert evaluate(data, "--limit", 2).code == 0
    assert len(list(Path("cache/photos").iterdir())) == 2
    assert evaluate(data).code == 0
    assert host.hits.pop("busy") == 2
    assert set(host.hits.values()) == {1}
    assert 1 < host.most <= 6


def test_a_bad_link_is_a_named_failure_and_is_tried_again(tmp_path, host, monkeypatch, provider):
    monkeypatch.setattr(links, "MAX_DOWNLOAD_BYTES", 100_000)
    Path("photo.jpg").write_bytes(photo_bytes(5))
    causes = {
        f"{host.url}/dead": "HTTP 404",
        f"{host.url}/page": "not a readable image",
        f"{host.url}/huge": "over 0.1 MB",
        f"{host.url}/escape": "could not be downloaded",
        Path("photo.jpg").absolute().as_uri(): "only http and https",
    }
    data = linked(tmp_path, [*causes, f"{host.url}/1"])
    done = evaluate(data)
    assert done.code == 3
    assert done.counts["failed"] == 5 * 7
    for url, cause in causes.items():
        assert any(
            url in message and cause in message for message in done.json["failures"].values()
        )
    host.mended = True
    again = evaluate(data)
    assert again.counts["failed"] == 4 * 7
    assert again.counts["cached"] == 7


def test_a_download_that_never_ends_fails_alone_each_time(tmp_path, host, monkeypatch, provider):
    monkeypatch.setattr(links, "MAX_DOWNLOAD_SECONDS", 3000)
    monkeypatch.setattr(links, "time", SimpleNamespace(monotonic=lambda: host.clock))
    data = linked(tmp_path, [endless := f"{host.url}/endless", f"{host.url}/1"])
    done = evaluate(data)
    assert done.code == 3
    assert done.counts["failed"] == 7
    for message in done.json["failures"].values():
        assert endless in message
        assert "took over 3000 s" in message
    again = evaluate(data)
    assert again.counts["failed"] == 7
    assert again.counts["cached"] == 7
    assert host.hits["endless"] == 2


def test_a_host_that_asks_for_a_long_pause_is_asked_no_more(tmp_path, host, caplog):
    found = links.download_photos([f"{host.url}/away{n}" for n in range(60)], tmp_path)
    assert all(isinstance(photo, MissingPhoto) for photo in found.values())
    assert host.hits.total() <= 6  # Those that were on their way.
    assert "Repeat the command in 2 minutes" in caplog.text


def test_an_exports_links_are_fetched_only_with_download(host, provider):
    links = [[f"{host.url}/{number}?key=secret", "fox"] for number in range(3)]
    write_table(Path("mine/export.csv"), ["image_url", "label"], links)
    flags = ["eval", "--backend", "gpt-4o", "--data", "mine", "--json"]
    run(*flags).assert_refused("--download")
    assert not host.hits
    assert run(*flags, "--download", "--limit", 2).counts["samples"] == host.hits.total() == 2
    assert run(*flags).counts["cached"] == host.hits.total() == 2
    stored = (file.read_bytes() for file in Path("results").rglob("*.*") if file.is_file())
    assert not any(b"secret" in content for content in stored)
