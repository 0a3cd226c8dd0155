"""Files behind a URL, through fsspec: many requests at once, retried, and told without secrets."""

import asyncio
import logging
import os
import random
import re
from collections.abc import Callable, Coroutine, Iterable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import fsspec.asyn

from tailcast.errors import InputError, missing_extra
from tailcast.sources.storage.addresses import shown

CONNECTIONS = 128
PAUSES = (0.1, 0.4, 1.5, 5.0)  # Seconds before each new attempt.
_BUCKETS = ("s3", "s3a", "gs", "gcs")
_VERSION_KEYS = ("ETag", "etag", "generation", "LastModified", "mtime", "created")
_S3_REQUESTER_PAYS = "FSSPEC_S3_REQUESTER_PAYS=true"
_CREDENTIAL_ERRORS = re.compile("Credential|Token|Refresh|Profile")


class Denied(InputError):
    """The server refused, and would again."""

    status = 0  # The HTTP status, if there was one.


class Entry(NamedTuple):
    size: int
    version: tuple[str, ...]  # Empty where the server gives no way to see a change.

    @classmethod
    def of(cls, info: dict[str, Any]) -> "Entry":
        return cls(info["size"], tuple(str(info[key]) for key in _VERSION_KEYS if info.get(key)))


def start[T](work: Coroutine[Any, Any, T]) -> Future[T]:
    """Run on fsspec's own thread."""
    return asyncio.run_coroutine_threadsafe(work, fsspec.asyn.get_loop())


def together[T](works: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    async def gather() -> list[T]:
        return await asyncio.gather(*works)

    return start(gather()).result()


class Remote:
    """One address and the keys below it. What it learns of them is kept, so open it anew to look
    again. No library's message is passed on, since they quote passwords and signatures."""

    def __init__(self, url: str, signed: bool = False) -> None:
        self.url, self.origin = url, shown(url)
        self.protocol = url.partition("://")[0].lower()
        self._slots = asyncio.Semaphore(CONNECTIONS)
        self._learnt: dict[tuple, Any] = {}  # Results, or the tasks that will give them.
        self.metadata_key: str | None = None  # Of a Zarr store: a key that was read successfully.
        self.accepts_403_as_absent = False  # Set by the override absent_status=403.
        self._connect(signed)

    def __reduce__(self) -> tuple:
        state = {name: getattr(self, name) for name in ("metadata_key", "accepts_403_as_absent")}
        return Remote, (self.url, self.signed), state

    @property
    def is_web(self) -> bool:
        return self.protocol in ("http", "https")

    def _connect(self, signed: bool) -> None:
        self.signed, self._plain_s3_works = signed, False
        self._plain_s3 = self.protocol in ("s3", "s3a") and not signed
        if self.protocol in _BUCKETS and self.url != self.origin:
            raise InputError(
                f"{self.origin}: a bucket's address takes no password or signature. Give "
                "credentials as the provider's own tools take them, or a signed https:// address."
            )
        try:
            self.fs, self.root = _file_system(self, signed)
        except ImportError as error:
            if self.is_web or self.protocol in _BUCKETS:
                raise missing_extra("cloud", f"Reading {self.origin}") from None
            raise InputError(f"{self.origin} cannot be opened: {error}") from None
        except Exception as error:  # Each back end raises its own kinds.
            raise self._failure("", error, denied=signed) from None

    def signing_in[T](self, attempt: Callable[[], T]) -> T:
        """Anonymously first: a search for credentials is slow, and stale ones would be refused."""
        try:
            return attempt()
        except Denied:
            if self.signed or self.protocol not in _BUCKETS:
                raise
        self._connect(signed=True)
        self._learnt.clear()
        return attempt()

    def path(self, key: str) -> str:
        return f"{self.root.rstrip('/')}/{key}" if key else self.root

    async def call(self, method: str, key: str, *args: Any, **options: Any) -> Any:
        """Run one of the file system's coroutines with retries; return None if `key` is absent.

        Raises:
            Denied: On 401 or 403, unless `accepts_403_as_absent` is set and the server hides
                absent keys behind 403.
        """
        try:
            return await self._call_with_retries(method, key, *args, **options)
        except Denied as error:
            is_chunk = "/" in key and method not in ("_find", "_ls")
            if not (is_chunk and error.status == 403 and await self._hides_absent_keys(key)):
                raise
            if self.accepts_403_as_absent:
                return None
            raise Denied(
                f"{error} Without permission to list it (s3:ListBucket), this server also answers "
                "403 for a chunk that was never written. Grant that permission; or, if no chunk is "
                "restricted, add #absent_chunks=missing,absent_status=403."
            ) from None

    async def _hides_absent_keys(self, key: str) -> bool:
        """Return whether a nonexistent key beside `key` gets 403 with valid credentials."""
        if self.metadata_key is None:
            return False
        absent_key = f"{key.rpartition('/')[0]}/tailcast-absent-key"
        if not await self.once(self._is_denied, absent_key):
            return False
        return not await self._is_denied(self.metadata_key)  # Not cached: signatures expire.

    async def _is_denied(self, key: str) -> bool:
        try:
            await self._call_with_retries("_info", key)
        except Denied:
            return True
        return False

    async def _call_with_retries(self, method: str, key: str, *args: Any, **options: Any) -> Any:
        pauses = list(PAUSES[:1] if self.protocol in ("gs", "gcs") else PAUSES)  # gcsfs retries.
        doubted = False
        while True:
            try:
                async with self._slots:
                    return await getattr(self.fs, method)(self.path(key), *args, **options)
            except (FileNotFoundError, NotADirectoryError):
                if doubted:  # Absence has a meaning in Zarr, so it is asked twice.
                    return None
                doubted = True
            except Exception as error:  # Each back end raises its own kinds.
                status = _status(error)
                if not pauses or (400 <= status < 500 and status not in (408, 429)):
                    raise self._failure(key, error, denied=status in (401, 403)) from None
                await asyncio.sleep(pauses.pop(0) * random.uniform(0.5, 1))

    async def read(self, key: str, start: int = 0, size: int | None = None) -> bytes | None:
        """From the end if `start` is negative."""
        span = {"start": start, "end": start + size or None} if size else {}
        if self._plain_s3:
            web = await self.once(self._plain_address)
            try:
                async with self._slots:
                    data = await web._cat_file(f"{web.root}/{key}", **span)
                self._plain_s3_works = True
                return data
            except Exception as error:  # s3fs has the last word, and knows of regions and CAs.
                self._plain_s3 = self._plain_s3_works or isinstance(error, FileNotFoundError)
        return await self.call("_cat_file", key, **span)

    async def _plain_address(self) -> Any:
        """botocore takes ten times as long over a request as plain HTTP does."""
        from tailcast.sources.storage.web import Web

        return Web((await self.call("_url", "zarr.json")).removesuffix("/zarr.json"), CONNECTIONS)

    async def read_whole(self, key: str) -> bytes | None:
        """On the web, where nothing lists files, this also finds the file's entry."""
        if not self.is_web or (name := (self._entry, key)) in self._learnt:
            return await self.read(key)
        download = asyncio.ensure_future(self.call("_cat_and_info", key))

        async def entry() -> Entry | None:
            try:
                return (found := await download) and Entry.of(found[1])
            except InputError:  # Whoever reads the file is told.
                return Entry(0, ())

        self._learn(name, entry())
        return (found := await download) and found[0]

    async def once[T](self, method: Callable[..., Coroutine[Any, Any, T]], *args: Any) -> T:
        """The result of `method`, which runs once however many ask for it."""
        if (name := (method, *args)) not in self._learnt:
            self._learn(name, method(*args))
        found = self._learnt[name]
        return await found if isinstance(found, asyncio.Task) else found

    def _learn(self, name: tuple, work: Coroutine) -> None:
        def settle(task: asyncio.Task) -> None:
            self._learnt.pop(name, None)
            if not task.exception():
                self._learnt[name] = task.result()

        self._learnt[name] = asyncio.ensure_future(work)
        self._learnt[name].add_done_callback(settle)

    async def listing(self, folder: str) -> dict[str, Entry] | None:
        """Every file below `folder`, by key; None where that cannot be asked."""
        try:
            found = None if self.is_web else await self.call("_find", folder, detail=True)
        except Denied:  # Many public buckets serve files but no lists.
            return None
        cut = len(self.path(folder)) - len(folder)
        return {path[cut:]: Entry.of(info) for path, info in found.items()} if found else None

    async def entries(self, folder: str, keys: Sequence[str]) -> list[Entry | None]:
        if (listed := await self.once(self.listing, folder)) is not None:
            return [listed.get(key) for key in keys]
        for key in keys:  # All at once. Most are known already, and need no task.
            if (name := (self._entry, key)) not in self._learnt:
                self._learn(name, self._entry(key))
        return [await self.once(self._entry, key) for key in keys]

    async def _entry(self, key: str) -> Entry | None:
        return (info := await self.call("_info", key)) and Entry.of(info)

    def _failure(self, key: str, error: Exception, *, denied: bool) -> InputError:
        place = f"{self.origin.rstrip('/')}/{key}" if key else self.origin
        if _is_requester_pays(error):
            return Denied(
                f"{place} is in a requester-pays bucket. To have the requests billed to your "
                "project, set FSSPEC_GS_REQUESTER_PAYS=PROJECT_ID."
            )
        if denied:
            remedy = (
                "its password or signature, which may have expired"
                if self.protocol not in _BUCKETS
                else "your credentials, as `aws configure` sets them"
                if self.protocol.startswith("s3")
                else "your credentials, as `gcloud auth application-default login` sets them"
            )
            denial = Denied(f"{place}: access is denied. Check the address and {remedy}.")
            if self.protocol.startswith("s3"):  # S3 does not say that a bucket is requester pays.
                denial = Denied(f"{denial} For a requester-pays bucket, set {_S3_REQUESTER_PAYS}.")
            denial.status = _status(error)
            return denial
        number, status = getattr(error, "errno", None), _status(error)
        cause = os.strerror(number) if number and number > 0 else type(error).__name__
        return InputError(
            f"{place} could not be read ({f'HTTP {status}' if status else cause}). "
            "Check the address and the connection, and run again."
        )


def _is_requester_pays(error: Exception) -> bool:
    return "requester pays" in str(error).lower()


def _status(error: Exception) -> int:
    """The HTTP status behind an error, or 0."""
    if _is_requester_pays(error):  # gcsfs replaces the HTTP error with a ValueError.
        return 400
    refused = isinstance(error, PermissionError) or _CREDENTIAL_ERRORS.search(type(error).__name__)
    if refused or (type(error) is OSError and str(error).startswith("Forbidden")):  # From gcsfs.
        return 403
    if isinstance(answer := getattr(error.__cause__, "response", None), dict):  # From s3fs.
        return answer.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    status = getattr(error, "status", None) or getattr(error, "code", None)
    return status if isinstance(status, int) else 0


def _file_system(remote: Remote, signed: bool) -> tuple[Any, str]:
    # Credentials may have been set since the last attempt, and files changed.
    options = {"use_listings_cache": False, "skip_instance_cache": signed}
    if not signed:  # Only a bucket that refuses anonymous requests may bill the user.
        options["requester_pays"] = False
    if remote.is_web:
        from tailcast.sources.storage.web import Web

        return (web := Web(remote.url, CONNECTIONS)), web.root
    if remote.protocol in ("s3", "s3a"):
        from tailcast.sources.storage.s3 import DecodingS3FileSystem

        config = {"max_pool_connections": CONNECTIONS, "retries": {"total_max_attempts": 1}}
        # Otherwise s3fs asks for each file's size before it reads it.
        fs = DecodingS3FileSystem(
            anon=not signed, config_kwargs=config, max_concurrency=1, **options
        )
        fs.retries = 1
    elif remote.protocol in ("gs", "gcs"):
        os.environ.setdefault("GCSFS_NO_TELEMETRY", "1")
        from gcsfs.core import GCSFileSystem

        from tailcast.sources.storage.web import TIMEOUT

        if not (log := logging.getLogger("gcsfs")).handlers:  # It prints a traceback on refusal.
            log.addHandler(logging.NullHandler())
        fs = GCSFileSystem(token=None if signed else "anon", requests_timeout=TIMEOUT, **options)
    else:
        from fsspec.implementations.asyn_wrapper import AsyncFileSystemWrapper

        fs, root = fsspec.url_to_fs(remote.url)
        return fs if fs.async_impl else AsyncFileSystemWrapper(fs), root
    return fs, remote.url.partition("://")[2]
