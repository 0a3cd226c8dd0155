"""The denoising network F: grid to mesh, a transformer on the mesh, and back to the grid.

It is the one definition for training and for forecasts. `layers` describes the tensors' layout.
"""

import copy
import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import cast

import torch
from torch import nn

from tailcast.models.gencast.attention import Attention
from tailcast.models.gencast.design import Architecture, Design
from tailcast.models.gencast.graph import Graph
from tailcast.models.gencast.layers import Linear, Mlp, NoiseEncoder, Norm, Unit, added
from tailcast.models.gencast.messages import Messages

# Bytes in one activation of a run of nodes. The grid's stay in a CPU's cache; the feed-forward
# layer's are larger, as it reads eight times the weights.
_GRID_RUN, _FEED_FORWARD_RUN = 2**21, 2**23

Pieces = list[tuple[slice, torch.Tensor]]  # Runs of grid points, and their activations.


def _runs(x: torch.Tensor, layer: Linear, most: int) -> list[slice]:
    """Nodes go through in runs, to bound memory, unless gradients keep everything anyway."""
    size = x.shape[:-1].numel() * layer.out_features * layer.weight.itemsize
    needed = math.ceil(size / (most * (1 if x.is_cpu else 64)))
    count = 1 if torch.is_grad_enabled() else min(needed, len(x))
    return [slice(a, b) for a, b in pairwise(len(x) * i // count for i in range(count + 1))]


class Block(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        width, hidden = architecture.width, architecture.feed_forward
        self.heads = architecture.heads
        deviation = (2 / (architecture.layers * width)) ** 0.5
        self.attention_norm, self.feed_forward_norm = Norm(architecture), Norm(architecture)
        self.qkv = Linear(width, 3 * width, deviation=deviation, bias=False)
        self.mix = Linear(width, width, deviation=0)
        self.up = Linear(width, hidden, deviation=deviation)
        self.down = Linear(hidden, width, deviation=0)

    def forward(self, mesh: torch.Tensor, code: torch.Tensor, attention: Attention) -> torch.Tensor:
        qkv = self.qkv(self.attention_norm(mesh, code)).flatten(1, 2)
        attended = attention(*qkv.unflatten(-1, (3, self.heads, -1)).unbind(2))
        mesh = mesh + self.mix(attended.reshape(mesh.shape))
        x = self.feed_forward_norm(mesh, code)
        runs = _runs(x, self.up, _FEED_FORWARD_RUN)
        return mesh + _joined([self.down(self.up(x[run], "gelu_tanh")) for run in runs])


def _joined(parts: list[torch.Tensor]) -> torch.Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)


class Network(nn.Module):
    maps: torch.Tensor  # (map, point): static inputs, in normalised units.

    def __init__(self, design: Design) -> None:
        super().__init__()
        self.architecture = shape = design.architecture
        width = shape.width
        points = design.grid.size if design.grid else 0
        self.register_buffer("maps", torch.zeros(len(design.maps), points))
        self.noise_encoder = NoiseEncoder(shape.noise_code)
        self.grid_embedding = Unit(design.input_widths, shape)
        self.mesh_embedding = Unit([shape.node_features], shape)
        self.to_mesh = Messages(shape)
        self.mesh_update = Unit([width, width], shape)
        self.grid_update = Unit([width], shape)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.final_norm = Norm(shape)
        self.to_grid = Messages(shape)
        self.decoder_update = Unit([width, width], shape)
        self.head = Mlp([width], len(design.outputs), shape)

    @classmethod
    def holding(cls, design: Design, state: Mapping[str, torch.Tensor]) -> "Network":
        with torch.device("meta"):
            network = cls(design)
        network.load_state_dict(state, assign=True)
        return network

    def drawn(self) -> "Network":
        """With the weights that training starts from, drawn from torch's global generator."""
        for module in self.modules():
            if isinstance(module, Linear):
                module.draw()
        return self

    def placed(self, device: str, dtype: torch.dtype) -> "Network":
        """For forecasts. The noise code, the norms and the edges' embeddings stay in float32."""
        if self.maps.device == torch.device(device) and dtype == torch.float32:
            return self
        network = copy.deepcopy(self).to(device)
        for name, module in network.named_modules():
            precise = any(part in name for part in ("noise_encoder", "conditioning", ".embedding"))
            if isinstance(module, Linear) and not precise:
                module.to(dtype)
        return network

    def prepared(self, graph: Graph) -> Graph:
        """The graph with all that can be worked out once the weights no longer change."""
        to_mesh, to_grid = (
            self.to_mesh.prepared(graph.to_mesh),
            self.to_grid.prepared(graph.to_grid),
        )
        return replace(graph, to_mesh=to_mesh, to_grid=to_grid)

    def context(self, changing: torch.Tensor, statics: torch.Tensor, graph: Graph) -> Pieces:
        """What all but the noisy target give to the first layer: the same for a whole sampling.

        `changing` is (point, example, level, channel) and `statics` is (static, point).
        """
        _, of_changing, of_fixed = cast(list[Linear], self.grid_embedding.mlp.parts)
        maps = self.maps.view(len(self.maps), statics.shape[1])
        fixed = torch.cat([statics.T, maps.T, graph.grid_features], dim=1)
        context = []
        for run in _runs(changing, of_changing, _GRID_RUN):
            term = of_changing(changing[run].contiguous())
            context.append((run, added(term, of_fixed(fixed[run])[:, None, None])))
        return context

    def forward(
        self, noisy: torch.Tensor, sigma: torch.Tensor, context: Pieces, graph: Graph
    ) -> torch.Tensor:
        code = self.noise_encoder(sigma)
        grid, mesh = self._encode(noisy, context, code, graph)
        for block in self.blocks:
            mesh = block(mesh, code, graph.attention)
        return self._decode(grid, self.final_norm(mesh, code), code, graph).float()

    def _encode(
        self, noisy: torch.Tensor, context: Pieces, code: torch.Tensor, graph: Graph
    ) -> tuple[Pieces, torch.Tensor]:
        edges, messages = graph.to_mesh, self.to_mesh
        mesh = self.mesh_embedding(graph.mesh_features[:, None, None], code)
        from_edges, from_mesh = messages.from_edges(edges, code), messages.from_receivers(mesh)
        # The sum, and the mesh from here on, are float32 in any precision.
        total = noisy.new_zeros(len(mesh), *noisy.shape[1:3], mesh.shape[-1])
        grid = []
        for run, known in context:
            points = self.grid_embedding(noisy[run].contiguous(), code, known)
            span = edges.of(run)
            nodes = edges.nodes[span]
            terms = messages.from_senders(points).index_select(0, edges.points[span] - run.start)
            terms += from_mesh.index_select(0, nodes).add_(from_edges(span))
            total.index_add_(0, nodes, messages(terms).float())
            grid.append((run, added(self.grid_update(points, code), points)))
        counts = graph.senders_per_node.view(-1, 1, 1, 1)
        incoming = messages.completed(total, counts, code) / self.architecture.aggregate_norm
        mesh = mesh.expand_as(total)
        others = self.mesh_update.mlp.parts[1](incoming)
        return grid, mesh.float() + self.mesh_update(mesh.contiguous(), code, others)

    def _decode(
        self, grid: Pieces, mesh: torch.Tensor, code: torch.Tensor, graph: Graph
    ) -> torch.Tensor:
        edges, messages = graph.to_grid, self.to_grid
        from_edges, from_mesh = messages.from_edges(edges, code), messages.from_senders(mesh)
        outputs = []
        for run, points in grid:
            span = edges.of(run)
            terms = from_mesh.index_select(0, edges.nodes[span]).add_(from_edges(span))
            terms = added(terms.unflatten(0, (-1, 3)), messages.from_receivers(points)[:, None])
            incoming = messages.completed(messages(terms).sum(1), 3, code)
            others = self.decoder_update.mlp.parts[1](incoming)
            outputs.append(self.head(added(self.decoder_update(points, code, others), points)))
        return _joined(outputs)
