"""Whether torch is installed, and where and in which precision it may run. It is imported late."""

from importlib.util import find_spec

from tailcast.errors import InputError, missing_extra

PRECISIONS = ("float32", "tf32", "bfloat16")


def require_torch(purpose: str) -> None:
    if not (find_spec("torch") and find_spec("safetensors")):
        raise missing_extra("models", purpose)


def check_precision(precision: str | None, device: str | None = None) -> None:
    """Raise InputError unless `precision` is known, and exists on `device` if that is given."""
    if precision not in (None, *PRECISIONS):
        raise InputError(
            f"'{precision}' is not a precision. Use float32 or bfloat16, or tf32 on a GPU."
        )
    if (precision, device) == ("tf32", "cpu"):
        raise InputError("The precision tf32 needs a CUDA GPU. On a CPU, use float32 or bfloat16.")


def choose_device(device: str | None) -> str:
    """CUDA when it is present, unless `device` says otherwise."""
    if device == "cpu":
        return device
    require_torch("Running a trained model")
    import torch

    gpus = torch.cuda.device_count() if torch.cuda.is_available() else 0
    present = ["cpu", *["cuda"] * bool(gpus), *(f"cuda:{i}" for i in range(gpus))]
    if device not in (None, *present):
        raise InputError(
            f"There is no device '{device}' here. Use --device {' or '.join(present)}."
        )
    return device or ("cuda" if gpus else "cpu")
