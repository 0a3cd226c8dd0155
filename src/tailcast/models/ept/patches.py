"""Between maps and square patches of cells."""

from dataclasses import dataclass

from torch import Tensor

from tailcast.models.tensors import extended


@dataclass(frozen=True)
class Patches:
    height: int
    width: int
    side: int
    periodic: bool

    @property
    def shape(self) -> tuple[int, int]:
        return -(-self.height // self.side), -(-self.width // self.side)

    def cut(self, maps: Tensor, halo: int = 0) -> Tensor:
        """(batch, token, channel, y, x) from (batch, channel, lat, lon), with `halo` more cells
        on each side. Beyond an edge, cells wrap around the globe or repeat the last one."""
        rows, columns = self.shape
        east, north = columns * self.side - self.width, rows * self.side - self.height
        maps = extended(maps, -1, halo, east + halo, wraps=self.periodic)
        maps, size = extended(maps, -2, halo, north + halo), self.side + 2 * halo
        patches = maps.unfold(2, size, self.side).unfold(3, size, self.side)
        return patches.permute(0, 2, 3, 1, 4, 5).flatten(1, 2)

    def join(self, patches: Tensor) -> Tensor:
        """(batch, channel, lat, lon) from (batch, token, channel, cell)."""
        laid = patches.unflatten(3, (self.side, self.side)).unflatten(1, self.shape)
        maps = laid.permute(0, 3, 1, 4, 2, 5).flatten(4).flatten(2, 3)
        return maps[..., : self.height, : self.width]
