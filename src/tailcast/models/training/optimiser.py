"""SOAP (Vyas et al., 2024): Adam, run in the eigenvectors of each weight's gradient covariance.

Weather fields are smooth, so a layer's inputs are strongly correlated, which plain Adam is slow
to undo.
"""

from typing import Any

import torch
from torch import Tensor, nn

from tailcast.models.cuda_graphs import GraphedFunction

_REFRESH = 20  # Steps between updates of the eigenvectors.
_SAMPLE = 2  # Steps between updates of the covariances.
_WIDEST = 400  # A longer side of a matrix is left to plain Adam: rotating it costs too much.


def make_optimiser(
    network: nn.Module, *, rate: float, decay: float = 0.01
) -> torch.optim.Optimizer:
    """Linear layers' weights are rotated and decay; every other parameter gets plain Adam."""
    matrices = {id(m.weight) for m in network.modules() if isinstance(m, nn.Linear)}
    groups = [
        {
            "params": [p for p in network.parameters() if (id(p) in matrices) == rotated],
            "rotated": rotated,
            "decay": decay * rotated,
        }
        for rotated in (True, False)
    ]
    return Soap([group for group in groups if group["params"]], {"lr": rate, "betas": (0.9, 0.98)})


class Soap(torch.optim.Optimizer):
    """On a GPU its kernels may be replayed, so every gradient must stay in the same memory."""

    def __init__(self, groups: list[dict[str, Any]], defaults: dict[str, Any]) -> None:
        super().__init__(groups, defaults)
        self._run_update = GraphedFunction(self._update, groups[0]["params"][0].device)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                state = self.state[weight]
                if not state:
                    state.update(_create_state(weight, rotated=group["rotated"]))
                step = int(state["step"].add_(1))
        fast, slow = self.defaults["betas"]
        correction = (1 - slow**step) ** 0.5 / (1 - fast**step)
        factors = [(1 - g["lr"] * g["decay"], -g["lr"] * correction) for g in self.param_groups]
        is_refresh = step % _REFRESH == 0 or step in (2, 6)
        self._run_update(torch.tensor(factors), step % _SAMPLE == 0, is_refresh)

    def _update(self, factors: Tensor, is_sample: bool, is_refresh: bool) -> None:
        """`factors` has, for each group, the multipliers of a weight and of its direction."""
        for group, (shrinkage, rate) in zip(self.param_groups, factors, strict=True):
            for weight in group["params"]:
                if weight.grad is not None:
                    state = self.state[weight]
                    direction = self._compute_direction(weight.grad, state, is_sample, is_refresh)
                    if group["decay"]:
                        weight.mul_(shrinkage)
                    weight.addcmul_(direction, rate)

    def _compute_direction(
        self, gradient: Tensor, state: dict[str, Tensor], is_sample: bool, is_refresh: bool
    ) -> Tensor:
        sides = [side for side in (0, 1) if f"basis{side}" in state]
        fast, slow = self.defaults["betas"]
        for side in sides:
            if is_sample:
                rows = gradient.movedim(side, 0)
                state[f"covariance{side}"].addmm_(rows, rows.T, beta=slow**_SAMPLE)
            if is_refresh:
                _refresh(state, side)
        for side in sides:
            gradient = _turned(gradient, state[f"basis{side}"], side)
        state["mean"].lerp_(gradient, 1 - fast)
        state["square"].mul_(slow).addcmul_(gradient, gradient, value=1 - slow)
        direction = state["mean"] / state["square"].sqrt().add_(1e-12)
        for side in sides:
            direction = _turned(direction, state[f"basis{side}"].T, side)
        return direction


def _create_state(weight: Tensor, *, rotated: bool) -> dict[str, Tensor]:
    state = {name: torch.zeros_like(weight) for name in ("mean", "square")}
    for side in (0, 1) if rotated else ():
        if (size := weight.shape[side]) <= _WIDEST:
            state[f"basis{side}"] = torch.eye(size).to(weight)
            state[f"covariance{side}"] = weight.new_zeros(size, size)
    return state | {"step": torch.zeros(())}


def _turned(matrix: Tensor, basis: Tensor, side: int) -> Tensor:
    return matrix @ basis if side else basis.T @ matrix


def _refresh(state: dict[str, Any], side: int) -> None:
    """One power iteration on the eigenvectors, carrying Adam's averages over to the new ones."""
    old, covariance = state[f"basis{side}"], state[f"covariance{side}"]
    pushed = covariance @ old / (covariance.trace() + 1e-30) + 1e-9 * old
    order = (old * pushed).sum(0).argsort(descending=True)
    new = torch.linalg.qr(pushed[:, order]).Q
    turn = old.T @ new
    old.copy_(new)
    state["mean"].copy_(_turned(state["mean"], turn, side))
    state["square"].copy_(_turned(state["square"], turn.square(), side))
