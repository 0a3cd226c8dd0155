"""A small simulated world whose answers are known."""

from tailcast.demo.study import run
from tailcast.demo.world import World, simulate

__all__ = ["World", "run", "simulate"]
