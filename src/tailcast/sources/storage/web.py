"""fsspec's HTTP file system, made fit for signed addresses and for telling failures apart."""

from typing import Any
from urllib.parse import quote, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import yarl
from fsspec.implementations.http import HTTPFileSystem

TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=15, sock_read=60)


class Web(HTTPFileSystem):
    """Paths leave out the address's password and query, because fsspec logs them."""

    cachable = False

    def __init__(self, url: str, connections: int) -> None:
        address = urlsplit(url)
        self._site = f"{address.scheme}://{address.netloc.rpartition('@')[2]}"
        self.root = self._site + address.path
        self._before = _quoted(f"{address.scheme}://{address.netloc}")
        self._after = _quoted(address.query and f"?{address.query}")
        proxy = None if proxy_bypass(address.hostname or "") else getproxies().get(address.scheme)

        async def client(**_: Any) -> aiohttp.ClientSession:
            return aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=connections),
                timeout=TIMEOUT,
                proxy=proxy,
                requote_redirect_url=False,  # That would break a signature.
            )

        super().__init__(get_client=client, simple_links=False)

    def encode_url(self, url: str) -> yarl.URL:
        path = _quoted(url.removeprefix(self._site))
        return yarl.URL(self._before + path + self._after, encoded=True)

    async def _request(self, url: str, span: str | None) -> aiohttp.ClientResponse:
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={span}"} if span else {})
        session = await self.set_session()
        # Part of an encoded body cannot be decoded.
        response = await session.get(
            self.encode_url(url), headers=headers, auto_decompress=not span
        )
        self._raise_not_found_for_status(response, url)
        if response.status not in (200, 206):  # Such as a redirection that leads nowhere.
            response.release()
            raise aiohttp.ClientResponseError(response.request_info, (), status=response.status)
        return response

    async def _cat_file(self, url: str, start: int | None = None, end: int | None = None) -> bytes:
        return (await self._cat_and_info(url, start, end))[0]

    async def _cat_and_info(
        self, url: str, start: int | None = None, end: int | None = None
    ) -> tuple[bytes, dict[str, Any]]:
        span = None if start is None else str(start) if end is None else f"{start}-{end - 1}"
        async with await self._request(url, span) as response:
            data = await response.read()
        if span and _is_encoded(response.headers):  # The range applied to the encoded bytes.
            data, info = await self._cat_and_info(url)
            return data[start:end], info
        # A server may ignore ranges.
        return data if response.status == 206 else data[start:end], _parse_headers(response.headers)

    async def _info(self, url: str) -> dict[str, Any]:
        """Asks for one byte: an address that is signed for GET refuses HEAD."""
        async with await self._request(url, "0-0") as response:
            if response.status == 206:
                await response.read()  # So that the connection is kept.
        return _parse_headers(response.headers)


def _quoted(text: str) -> str:
    return quote(text, safe="%/:?@!$&'()*+,;=[]")


def _is_encoded(headers: Any) -> bool:
    return headers.get("Content-Encoding", "identity").lower() != "identity"


def _parse_headers(headers: Any) -> dict[str, Any]:
    size = headers.get("Content-Range", "").rpartition("/")[2] or headers.get("Content-Length", "")
    return {
        "size": int(size) if size.isdigit() else 0,
        "contentEncoding": _is_encoded(headers) and headers["Content-Encoding"],
        "ETag": headers.get("ETag"),
        "LastModified": headers.get("Last-Modified"),
    }
