"""s3fs's file system, decoding `Content-Encoding: gzip` as the HTTP and GCS clients do."""

import gzip
from typing import Any

from s3fs import S3FileSystem


class DecodingS3FileSystem(S3FileSystem):
    """botocore returns an object's stored bytes, whatever its content encoding."""

    async def _cat_file(self, path: str, start: int | None = None, end: int | None = None) -> bytes:
        bucket, key, _ = self.split_path(path)
        request: dict[str, Any] = {"Bucket": bucket, "Key": key, **self.req_kw}
        if start is not None:
            request["Range"] = f"bytes={start}" + ("" if end is None else f"-{end - 1}")
        response = await self._call_s3("get_object", **request)
        try:
            data = await response["Body"].read()
        finally:
            response["Body"].close()
        if "gzip" not in response.get("ContentEncoding", ""):
            return data
        # A range applies to the encoded bytes, so the whole object is needed.
        return gzip.decompress(data) if start is None else (await self._cat_file(path))[start:end]
