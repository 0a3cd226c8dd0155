"""Data and scripts in the form that the page carries them."""

import base64
import hashlib
import json
import posixpath
import re
import zlib
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

WEB = Path(__file__).with_name("web")
FULL_BITS, ROUGH_BITS = 15, 10  # Of the mantissa: five significant digits, or three.

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "(.+?)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export (?=(?:async )?\w+ (\w+))", re.MULTILINE)


def rounded(values: np.ndarray, bits: int = ROUGH_BITS) -> np.ndarray:
    """As float32 with the rest of the mantissa zero, which compresses to nothing."""
    with np.errstate(over="ignore"):
        single = np.array(values, np.float32, order="C")
    single[np.isnan(single)] = np.nan
    dropped = 23 - bits
    return ((single.view(np.uint32) + (1 << dropped - 1)) >> dropped << dropped).view(np.float32)


def pack(data: Any) -> tuple[str, str]:
    """The data's JSON, and the numbers of its arrays a byte plane at a time. See web/unpack.js."""
    arrays, size = [np.empty(0, np.float32)], 0

    def place(item: np.ndarray | np.generic) -> Any:
        nonlocal size
        if isinstance(item, np.generic):
            return item.item()
        arrays.append(rounded(item, FULL_BITS).ravel())
        size += item.size
        return {"$offset": size - item.size, "shape": item.shape}

    text = json.dumps(data, default=place, separators=(",", ":"), allow_nan=False)
    planes = np.concatenate(arrays).astype("<f4").view(np.uint8).reshape(-1, 4)[:, 1:].T
    # Looking for repeats, other than runs, would be slower on numbers and pack them worse.
    return _deflate(text.encode(), 4), _deflate(planes.tobytes(), 1, zlib.Z_RLE)


@cache
def plotly_script() -> tuple[str, str]:
    """Packed, and its hash. Read from plotly's folder: importing the package is slow."""
    spec = find_spec("plotly")
    assert spec and spec.origin
    script = (Path(spec.origin).parent / "package_data" / "plotly.min.js").read_bytes()
    return _deflate(script, 1), script_hash(script)


@cache
def page_script(sections: tuple[str, ...]) -> str:
    """The modules joined into one script: a page under this policy cannot import any."""
    keys = ["main", *(f"sections/{name}" for name in sections)]
    bodies, needs = {}, {}
    for key in keys:
        source = (WEB / f"{key}.js").read_text(encoding="utf-8")
        imports = {found[2]: _key(key, found[2]) for found in _IMPORT.finditer(source)}
        keys += [needed for needed in imports.values() if needed not in keys]
        needs[key] = imports.values()
        for name, needed in imports.items():
            source = source.replace(f' from "{name}";', f' from "{needed}";')
        body = _IMPORT.sub(r'const \1 = modules["\2"];', _EXPORT.sub("", source))
        exports = ", ".join(_EXPORT.findall(source))
        bodies[key] = f"(() => {{\n{body}return {{ {exports} }};\n}})()"
    order = TopologicalSorter(needs).static_order()
    joined = "".join(f'modules["{key}"] = {bodies[key]};\n' for key in order)
    return (
        f'const modules = {{}};\n{joined}modules.main.start((name) => modules["sections/" + name]);'
    )


def script_hash(script: bytes) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'"


def _key(importer: str, name: str) -> str:
    """As "dom" for the "../dom.js" that "sections/skill" imports."""
    return posixpath.normpath(f"{importer}/../{name}").removesuffix(".js")


def _deflate(content: bytes, level: int, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> str:
    packer = zlib.compressobj(level, strategy=strategy)
    return base64.b64encode(packer.compress(content) + packer.flush()).decode()
