"""The two sets of rules for scoring."""

from dataclasses import dataclass

from tailcast.errors import InputError


@dataclass(frozen=True)
class Protocol:
    name: str
    leads: tuple[int, ...]  # Hours.
    daily: bool  # One issue a day, storms weighing the same, and curves compared.
    tropical_only: bool
    description: str


PROTOCOLS = (
    Protocol(
        "matched-daily",
        tuple(range(6, 121, 6)),
        daily=True,
        tropical_only=False,
        description="One issue for each storm and UTC day. Errors are averaged over leads, then "
        "days, then storms.",
    ),
    Protocol(
        "nhc",
        (12, 24, 36, 48, 60, 72, 96, 120),
        daily=False,
        tropical_only=True,
        description="Every issue weighs the same, where the system is tropical or subtropical at "
        "both the issue and the valid time.",
    ),
)


def protocol_named(name: str) -> Protocol:
    for protocol in PROTOCOLS:
        if protocol.name == name.strip().lower():
            return protocol
    raise InputError(f"'{name}' is not a protocol. Use {' or '.join(p.name for p in PROTOCOLS)}.")
