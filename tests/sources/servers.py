"""A loopback server that offers one folder as a web site, an S3 bucket and a GCS bucket."""

import asyncio
import gzip
import io
import os
import socket
import threading
from collections import Counter
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
from aiohttp import web


def environment(port):
    """Points every client here, and keeps each from looking for credentials anywhere else."""
    return {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{port}",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "dummy-id",
        "AWS_SECRET_ACCESS_KEY": "dummy-SECRET",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}",
        "NO_GCE_CHECK": "true",
        "GCSFS_NO_TELEMETRY": "1",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }


@contextmanager
def serving(root, **options):
    """A running server, which is all that any client can reach."""
    import gcsfs.core
    from google.oauth2.credentials import Credentials

    from tailcast.sources.storage.s3 import DecodingS3FileSystem

    server, lookup = Server(root, **options), socket.getaddrinfo

    def loopback_only(host, *args, **more):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return lookup(host, *args, **more)

    with pytest.MonkeyPatch.context() as patch, server.running():
        for name in [name for name in os.environ if name.startswith(("AWS_", "GOOGLE_", "GCE_"))]:
            patch.delenv(name)
        for name, value in environment(server.port).items():
            patch.setenv(name, value)
        patch.setattr(socket, "getaddrinfo", loopback_only)
        patch.setattr("google.auth.default", lambda **_: (Credentials("dummy-token"), None))
        try:
            yield server
        finally:
            DecodingS3FileSystem.clear_instance_cache()
            gcsfs.core.GCSFileSystem.clear_instance_cache()


class Server:
    def __init__(self, root, bucket="bucket"):
        self.root, self.bucket = Path(root), bucket
        self.socket = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.port = self.socket.getsockname()[1]
        self.reset()

    def reset(self):
        self.delay = 0.0
        # From a key and how often it was asked for before, to a status, "reset", "cut" or None.
        self.fault = lambda key, before: None
        self.secret = None  # If set, it must be in each request's query or authorisation.
        self.ranges = self.versions = self.lists = True
        self.absent_status = 404  # S3 answers 403 to a client that may not list the bucket.
        self.gzip_encoding = False  # Serve files as if uploaded with Content-Encoding: gzip.
        self.requester_pays = False
        self.requests, self.sent, self.active, self.most_active = Counter(), 0, 0, 0

    def url(self, protocol, key):
        host = f"127.0.0.1:{self.port}/" if protocol == "http" else ""
        return f"{protocol}://{host}{self.bucket}/{key}"

    @contextmanager
    def running(self):
        loop = asyncio.new_event_loop()
        runner = web.ServerRunner(web.Server(self._handle, access_log=None, loop=loop))
        loop.run_until_complete(runner.setup())
        loop.run_until_complete(web.SockSite(runner, self.socket, backlog=1024).start())
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()
        try:
            yield self
        finally:
            asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
            loop.call_soon_threadsafe(loop.stop)
            thread.join()

    async def _handle(self, request):
        before, _, key = request.path.partition(f"/{self.bucket}")
        google = before.endswith("/b")
        key = key.removeprefix("/o" if google else "").lstrip("/")
        name = key or f"list {request.query.get('prefix', '')}"
        fault = self.fault(name, self.requests[name])
        self.requests[name] += 1
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        await asyncio.sleep(self.delay)
        self.active -= 1
        shown = request.raw_path + request.headers.get("Authorization", "")
        if (self.secret and self.secret not in shown) or not (key or self.lists):
            fault = 403
        if self.requester_pays and google and "userProject" not in request.query:
            message = "Bucket is a requester pays bucket but no user project provided."
            return web.json_response({"error": {"code": 400, "message": message}}, status=400)
        if self.requester_pays and not google and "x-amz-request-payer" not in request.headers:
            fault = 403
        if fault == "reset":
            request.transport.abort()
        if isinstance(fault, int) or fault == "reset":
            return _error(500 if fault == "reset" else fault)
        if not key:
            return self._list(request.query, google)
        if not (path := self.root / key).is_file():
            return _error(self.absent_status)
        if google and request.query.get("alt") != "media":
            return web.json_response(self._item(key))
        return await self._file(request, path, self._item(key)["etag"], fault == "cut")

    async def _file(self, request, path, etag, cut):
        content = self._encode(path)
        size, status = path.stat().st_size if content is None else len(content), 200
        headers, span = {"ETag": f'"{etag}"'} if self.versions else {}, range(size)
        if self.ranges and "Range" in request.headers:
            span, status = span[request.http_range], 206
            headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{size}"
        if content is not None:
            headers["Content-Encoding"] = "gzip"
        with path.open("rb") if content is None else io.BytesIO(content) as file:
            file.seek(span.start)
            body = file.read(len(span))
        self.sent += len(body) * (request.method == "GET")
        if not cut or request.method == "HEAD":
            return web.Response(body=body, status=status, headers=headers)
        headers["Content-Length"] = str(len(body))
        response = web.StreamResponse(status=status, headers=headers)
        await response.prepare(request)
        await response.write(body[: len(body) // 2])
        request.transport.close()
        return response

    def _encode(self, path):
        """Return the gzip-encoded content, or None. A .gz file is its own encoding."""
        if not self.gzip_encoding:
            return None
        content = path.read_bytes()
        return content if path.suffix == ".gz" else gzip.compress(content, mtime=0)

    def _item(self, key):
        status = (self.root / key).stat()
        changed = datetime.fromtimestamp(status.st_mtime, UTC).strftime("%Y-%m-%dT%H:%M:%S.000Z")
        item = {"kind": "storage#object", "bucket": self.bucket, "name": key, "updated": changed}
        item |= {"size": str(status.st_size), "etag": f"{status.st_mtime_ns:x}"}
        if (content := self._encode(self.root / key)) is not None:
            item |= {"size": str(len(content)), "contentEncoding": "gzip"}
        return item

    def _list(self, query, google):
        prefix = query.get("prefix", "")
        below = (self.root / prefix.rpartition("/")[0]).rglob("*")
        keys = (path.relative_to(self.root).as_posix() for path in below if path.is_file())
        items, folders = [], {}
        for key in sorted(key for key in keys if key.startswith(prefix)):
            if query.get("delimiter") and "/" in key[len(prefix) :]:
                folders[key[: key.index("/", len(prefix)) + 1]] = None
            else:
                items.append(self._item(key))
        if google:
            return web.json_response({"items": items, "prefixes": list(folders)})
        rows = [f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>" for name in folders]
        rows += [
            "<Contents><Key>{name}</Key><Size>{size}</Size><ETag>{etag}</ETag>"
            "<LastModified>{updated}</LastModified></Contents>".format(**item)
            for item in items
        ]
        rows.append(f"<KeyCount>{len(rows)}</KeyCount><IsTruncated>false</IsTruncated>")
        return web.Response(text=f"<ListBucketResult>{''.join(rows)}</ListBucketResult>")


def _error(status):
    code = {403: "AccessDenied", 404: "NoSuchKey"}.get(status, "InternalError")
    return web.Response(status=status, text=f"<Error><Code>{code}</Code></Error>")
