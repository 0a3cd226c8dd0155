"""URLs, and how to show them without their secrets."""

import glob
import os
import re
from typing import Any

# A password may hold any mark. Digits up to a slash are a port.
_LOGIN = r"[^/:?]*:(?!\d*/)[^@]*@(?:[^/?]*@)?"
_SECRETS = re.compile(rf"(?<=://)(?:{_LOGIN}|[^/?]*@)|\?.*", re.DOTALL)
# With its scheme left out or mistyped, an address must be told from a drive, a name and a glob.
_BARE_SECRETS = re.compile(
    r"^(?P<scheme>(?:(?:https?|s3|gs|ftp)?[:;]?[/\\]+)?)"
    rf"(?:(?![a-z]:[/\\]){_LOGIN}|[^/?]*@(?=[\w-]+\.[\w.:-]+/))|\?(?=[^#]*=|[^./#]{{8}}).*",
    re.DOTALL | re.IGNORECASE,
)
_HOST = re.compile(r"(https?|s3|gs)[:;/]|[\w-]+(\.[\w-]+)*(\.(com|org|net|gov|edu|int|io)|:\d+)/")


def is_url(text: str) -> bool:
    return re.match(r"[a-z][\w+:-]+://", text, re.IGNORECASE) is not None


def resembles_url(text: str) -> bool:
    """For a path that does not exist: whether it may be a URL without its scheme."""
    return bool(_BARE_SECRETS.search(text) or _HOST.match(text))


def shown(name: Any) -> str:
    """A path as typed; a URL without its password or signature, even if it lacks its scheme."""
    text = str(name)
    if is_url(text):
        return _SECRETS.sub("", text)
    safe = _BARE_SECRETS.sub(r"\g<scheme>", text)
    return text if safe == text or _names_a_file(text) else safe


def _names_a_file(text: str) -> bool:
    path = os.path.expanduser(text)  # noqa: PTH111 (never raises)
    return os.path.lexists(path) or any(glob.iglob(path, recursive=True))  # noqa: PTH207
