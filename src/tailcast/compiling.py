"""Compile with numba on first use, keep the result on disk, and run without the GIL."""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial, wraps
from pathlib import Path
from typing import Annotated, Any, get_type_hints

import numba
import numpy as np
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

# A kernel's annotations are its numba signature; {f} is the precision of its first argument.
Values = Annotated[np.ndarray, "Array({f}, 1, 'C', readonly=True)"]
Rows = Annotated[np.ndarray, "Array({f}, 2, 'C', readonly=True)"]
Tiles = Annotated[np.ndarray, "Array({f}, 3, 'C', readonly=True)"]
Block = Annotated[np.ndarray, "Array({f}, 4, 'A', readonly=True)"]
Weights = Annotated[np.ndarray, "Array(float64, 1, 'C', readonly=True)"]
Indices = Annotated[np.ndarray, "Array(int32, 1, 'C', readonly=True)"]
ValuesOut = Annotated[np.ndarray, "{f}[::1]"]
RowsOut = Annotated[np.ndarray, "{f}[:, ::1]"]
TilesOut = Annotated[np.ndarray, "{f}[:, :, ::1]"]
SumsOut = Annotated[np.ndarray, "float64[:, ::1]"]

INLINED_SOURCES = "scores/compiled/*.py"  # Any kernel may inline these, so they key its cache.

_SCALARS = {int: "int64", float: "float64", bool: "boolean"}
_jit: Any = partial(numba.njit, error_model="numpy")  # Numba's annotations lack some options.
_COMPILING = threading.Lock()

# For the helpers that kernels call. Numba pastes in an `inline`; LLVM, which is quicker about it,
# pastes in a `step`, and may reorder its arithmetic.
inline: Callable[[Any], Any] = _jit(inline="always")
step: Callable[[Any], Any] = _jit(
    forceinline=True, fastmath={"reassoc", "contract", "nsz"}, _nrt=False
)


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile once for each precision, whatever the layout or flags of the arguments."""
    compiled: dict[np.dtype, Any] = {}

    def compile_for(dtype: np.dtype) -> Any:
        hints = get_type_hints(function, include_extras=True)
        del hints["return"]
        arguments = ", ".join(_SCALARS.get(h) or h.__metadata__[0] for h in hints.values())
        with _COMPILING:
            if dtype not in compiled:
                dispatcher = cached(function, allocates=False)
                dispatcher.compile(f"void({arguments.format(f=dtype.name)})")
                dispatcher.disable_compile()
                compiled[dtype] = dispatcher
        return compiled[dtype]

    @wraps(function)
    def run(first: np.ndarray, *rest: Any) -> None:
        (compiled.get(first.dtype) or compile_for(first.dtype))(first, *rest)

    return run


def cached(function: Callable[..., Any], *, allocates: bool = True) -> Any:
    """Compile for the types of each call. What allocates nothing need not count references."""
    dispatcher = _jit(nogil=True, no_cfunc_wrapper=True, _nrt=allocates)(function)
    with suppress(RuntimeError):  # No folder can be written, so each process compiles anew.
        dispatcher._cache = _KernelCache(function, allocates)
    return dispatcher


class _KernelCache(FunctionCache):
    """Numba's disk cache, made quicker to load, safe to share, and never a reason to fail."""

    def __init__(self, function: Callable[..., Any], allocates: bool) -> None:
        super().__init__(function)
        self._allocates = allocates
        # Numba watches only the function's own file, not those that it inlines code from.
        own, root = Path(function.__code__.co_filename).parent, Path(__file__).parent
        watched = (own, "*.py"), (root, INLINED_SOURCES), (root, Path(__file__).name)
        self._sources = [numba.__version__, *(_digest(*files) for files in watched)]

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Without first importing all that numba could compile, which takes half a second."""
        if self._allocates:
            rtsys.initialize(context)
        self._choose_file(signature, context.codegen())
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        self._choose_file(signature, result.codegen)
        with suppress(OSError):  # Such as a home that is over its quota.
            self._save_overload(signature, result)

    def _choose_file(self, signature: Any, codegen: Any) -> None:
        """Numba numbers the variants in one index, so processes that save at once can swap them."""
        variant = repr((signature, codegen.magic_tuple(), self._sources))
        name = f"{self._impl.filename_base}.{hashlib.sha256(variant.encode()).hexdigest()[:16]}"
        self._cache_file = IndexDataCacheFile(self._cache_path, name, self._sources)


@cache
def _digest(folder: Path, pattern: str) -> str:
    """Of the contents: some installers give every file of every release the same time."""
    files = sorted(folder.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
