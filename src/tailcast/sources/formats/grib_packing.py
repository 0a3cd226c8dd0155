"""GRIB's simple packing. ecCodes takes longer to open a message than NumPy does to unpack one."""

import struct
from typing import NamedTuple

import numpy as np

_WHOLE_WORDS = (8, 16, 32)
_MOST_GATHERED = 2**16  # Values of other widths. ecCodes is faster at more of them.


class Packing(NamedTuple):
    """value = (reference + code * 2**binary) / 10**decimal, for `size` codes of `bits` each."""

    start: int  # In the file.
    size: int
    bits: int
    reference: float
    binary: int
    decimal: int

    @property
    def span(self) -> slice:
        """With three bytes to spare, since codes are cut from 4-byte words."""
        return slice(self.start, self.start + -(-self.size * self.bits // 8) + 3)

    def unpack(self, data: bytes) -> np.ndarray:
        if self.bits in _WHOLE_WORDS:
            codes = np.frombuffer(data, f">u{self.bits // 8}", self.size)
        else:
            first_bits = np.arange(self.size) * self.bits
            words = np.ndarray(len(data) - 3, ">u4", data, strides=(1,))[first_bits >> 3]
            codes = (words >> (32 - self.bits - (first_bits & 7))) & (2**self.bits - 1)
        values = codes * 2.0**self.binary
        values += self.reference
        return values * 10.0**-self.decimal if self.decimal else values


def packing_1(product: bytes, header: bytes, start: int) -> Packing | None:
    """From a GRIB 1 product section, and the 11 bytes at the `start` of the data section."""
    has_bitmap, flags, bits = product[7] & 64, header[3], header[10]
    if has_bitmap or flags & 0b11010000 or not bits:  # Harmonics, or more elaborate packing.
        return None
    room = int.from_bytes(header[:3]) - 11
    # The reference is an IBM float: a sign, a power of 16 and a 24-bit fraction.
    reference = int.from_bytes(header[7:10]) * 16.0 ** ((header[6] & 127) - 70)
    reference *= -1 if header[6] & 128 else 1
    size, scales = (8 * room - (flags & 15)) // bits, (header[4:6], product[26:28])
    return _usable(Packing(start + 11, size, bits, reference, *map(_signed, scales)), room)


def packing_2(representation: bytes, has_bitmap: bool, data: slice) -> Packing | None:
    """From section 5 of a GRIB 2 message, and where its section 7 lies."""
    if has_bitmap or len(representation) < 21:
        return None
    size, template, reference, *scales, bits = struct.unpack_from(">IHf2s2sB", representation, 5)
    packing = Packing(data.start + 5, size, bits, reference, *map(_signed, scales))
    return None if template else _usable(packing, data.stop - packing.start)


def _usable(packing: Packing, room: int) -> Packing | None:
    """Whatever is unusual or damaged is left to ecCodes."""
    size, bits = packing.size, packing.bits
    quick = bits in _WHOLE_WORDS or (0 < bits <= 25 and size <= _MOST_GATHERED)
    sane = abs(packing.binary) < 128 and abs(packing.decimal) < 32 and 0 < size * bits <= 8 * room
    return packing if quick and sane else None


def _signed(octets: bytes) -> int:
    """A sign bit and a magnitude."""
    number = int.from_bytes(octets)
    return 0x8000 - number if number & 0x8000 else number
