"""The matrix product in which the networks spend their time.

On AMD processors with AVX-512, torch's default float32 product (MKL) uses only half of each
vector, and oneDNN's is over twice as fast. Forecasts reach that kernel through the operator that
torch's own compiler uses. It has no gradient, so training goes through a 1 x 1 convolution.
"""

from collections.abc import Callable
from functools import cache
from typing import Literal

import torch
from torch.nn import functional

Activation = Literal["gelu", "gelu_tanh", "silu"]

# Below these, oneDNN's fixed costs, such as repacking the weights, outweigh its gain.
_FEWEST_ROWS, _FEWEST_MULTIPLICATIONS = 64, 2**23
_TRAINING_COSTS = 4  # The convolution and its gradients take this much longer to set up.


def linear(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    activation: Activation | None = None,
) -> torch.Tensor:
    """`activation(F.linear(x, weight, bias))`, gradients included, by the fastest kernel."""
    if not (_takes_onednn(x) and _is_large(x, weight)):
        y = functional.linear(x, weight, bias)
    elif torch.is_grad_enabled():
        y = _convolved(x, weight, bias)
    else:
        # Unlike the convolution, this reads the weights where they lie, even if transposed.
        y = torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return y if activation is None else _ACTIVATIONS[activation](y)


def _is_large(x: torch.Tensor, weight: torch.Tensor) -> bool:
    rows = x.shape[:-1].numel()
    minimum = _FEWEST_MULTIPLICATIONS * (_TRAINING_COSTS if torch.is_grad_enabled() else 1)
    return rows >= _FEWEST_ROWS and rows * weight.numel() >= minimum


def _takes_onednn(x: torch.Tensor) -> bool:
    plain = x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return plain and _onednn_is_faster()


@cache
def _onednn_is_faster() -> bool:
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return wide and torch.backends.mkldnn.is_available()


def _convolved(x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None) -> torch.Tensor:
    """The rows are the pixels of one channels-last image, so neither end needs a copy."""
    image = x.contiguous().view(1, 1, -1, x.shape[-1]).permute(0, 3, 1, 2)
    # F.conv2d would pass a 1 x 1 kernel back to MKL when there is one thread.
    y = torch.mkldnn_convolution(image, weight[:, :, None, None], bias, (0, 0), (1, 1), (1, 1), 1)
    return y.permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


def _gelu_tanh(x: torch.Tensor) -> torch.Tensor:
    if x.requires_grad or not x.is_cpu or x.dtype != torch.float32:
        return functional.gelu(x, approximate="tanh")
    # (1 + tanh u) / 2 is the sigmoid of 2u, and torch's tanh is slow on a CPU.
    slope = (8 / torch.pi) ** 0.5
    return (
        torch.addcmul(torch.tensor(slope), x, x, value=0.044715 * slope).mul_(x).sigmoid_().mul_(x)
    )


_ACTIVATIONS: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "gelu": functional.gelu,
    "gelu_tanh": _gelu_tanh,
    "silu": lambda x: functional.silu(x, inplace=not x.requires_grad),
}
