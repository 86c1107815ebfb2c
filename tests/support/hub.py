"""A loopback stand-in for the part of the Hugging Face hub that serves a data set."""

import hashlib

from aiohttp import web

COMMIT = "0123456789abcdef0123456789abcdef01234567"


def hub_routes(repository, root, broken=()):
    """Serve the files under `root`, except that those named in `broken` are forbidden."""
    files = {p.relative_to(root).as_posix(): p.read_bytes() for p in root.rglob("*") if p.is_file()}

    async def info(request):
        siblings = [{"rfilename": name} for name in files]
        return web.json_response({"id": repository, "sha": COMMIT, "siblings": siblings})

    async def tree(request):
        return web.json_response(
            [
                {
                    "type": "file",
                    "path": name,
                    "size": len(data),
                    "oid": hashlib.sha1(data).hexdigest(),
                }
                for name, data in files.items()
            ]
        )

    async def download(request):
        if (name := request.match_info["name"]) in broken:
            raise web.HTTPForbidden
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(files[name]).hexdigest()}
        return web.Response(body=files[name], headers=headers)

    return [
        web.get(f"/api/datasets/{repository}", info),
        web.get(f"/api/datasets/{repository}/revision/{{revision}}", info),
        web.get(f"/api/datasets/{repository}/tree/{{revision}}", tree),
        web.get(f"/datasets/{repository}/resolve/{{revision}}/{{name:.+}}", download),
    ]
