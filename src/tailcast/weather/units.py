"""Units as people and files spell them, and linear conversions between them."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

import numpy as np

from tailcast.errors import InputError

GRAVITY = 9.80665  # m/s2. Geopotential is this times height.

# Canonical spellings, and the aliases that UDUNITS rejects or misreads ("mb" is a millibarn, "C" a
# coulomb). Aliases are in the form that `_make_key` returns.
_ALIASES = (
    {
        "K": "kelvin °k degk degreek degreesk degreeskelvin",
        "degC": "c °c oc celsius centigrade °celsius degcelsius degreec degreesc degreecelsius "
        "degreescelsius gradc",
        "degF": "f °f of fahrenheit degreef degreesf degreefahrenheit degreesfahrenheit",
        "Pa": "pascal pascals",
        "hPa": "mb mbar millibar millibars hectopascal hectopascals",
        "m/s": "ms-1 mps m/sec meter/second meters/second metre/second metres/second",
        "km/h": "kmh kph kmh-1 km/hr kmph km/hour",
        "knot": "kt kts kn knots",
        "mile/h": "mph mp/h mi/h miles/hour",
        "m": "metre metres meter meters gpm mofwaterequivalent",
        "mm": "millimeter millimeters millimetre millimetres l/m2",
        "inch": "in inches",
        "ft": "feet foot",
        "mm/h": "mm/hr mm/hour mmh-1",
        "mm/day": "mm/d mmd-1 mmday-1",
        "inch/h": "in/h in/hr",
        "kg/m2": "kgm-2",
        "kg/m2/s": "kgm-2s-1",
        "m2/s2": "m2s-2",
        "J/m2": "jm-2",
        "W/m2": "wm-2",
        "W": "watt watts",
        "kW": "kilowatt kilowatts kwh/h kwp",
        "MW": "megawatt megawatts mwh/h mwp maw",
        "nautical_mile": "nmile nmi",
        "degree": "deg degrees ° degt degreetrue degreestrue",
        "%": "percent pct",
        "1": "(0-1) 0-1 fraction dimensionless",
    }
    | dict.fromkeys(("kPa", "inHg", "mmHg", "cm", "km", "GW", "Wh", "kWh", "MWh", "GWh", "TWh"), "")
    | dict.fromkeys(("kW/m2", "Wh/m2", "kWh/m2", "kJ/m2", "MJ/m2", "J/cm2", "cm/s"), "")
)
_CURRENCY_CODES = (
    "EUR USD GBP CHF DKK NOK SEK ISK PLN CZK HUF RON BGN AUD NZD CAD MXN BRL JPY CNY KRW INR ZAR "
    "TRY UAH RSD HRK RUB SGD TWD CLP ILS"
)
# The currency, and the size of the unit in it. "$" and "kr" do not identify one currency.
_CURRENCIES = {
    alias: (currency, scale)
    for currency, scale, aliases in (
        *((code, 1.0, code.lower()) for code in _CURRENCY_CODES.split()),
        ("EUR", 1.0, "€ euro euros"),
        ("EUR", 0.01, "ct eurct €ct eurocent eurocents c€"),
        ("GBP", 1.0, "£"),
        ("GBP", 0.01, "p pence"),
        ("USD", 1.0, "us$"),
        ("$", 1.0, "$ dollar dollars"),
        ("$", 0.01, "c ¢ cent cents"),
        ("kr", 1.0, "kr"),
        ("kr", 0.01, "øre öre ore"),
    )
    for alias in aliases.split()
}
_SCALE_WORDS = {"-": -1, "tenth": 0.1, "hundredth": 0.01, "thousand": 1e3, "million": 1e6}
_SCALED = re.compile(
    r"(?:in )?(?:(?P<word>tenth|hundredth|thousand|million)s?|10(?:\^|\*\*)(?P<power>-?\d\d?)"
    r"|(?!\d*[.,]?000)(?P<number>[-+]?\d*[.,]?\d+(?:e[-+]?\d\d?)?)(?:/(?P<divisor>[1-9]\d*))?|(?P<sign>-))"
    r" ?(?:of (?:an? )?|[x×*] ?)?(?P<base>\D.*)",
    re.ASCII,
)
_DIVIDED = re.compile(r"(?P<base>.+?) ?/ ?(?P<divisor>10+)")
_ENERGY_PER_PERIOD = re.compile(r"(?P<power>[kmg]?w)h/(?P<count>[1-9]\d*)(?P<unit>min|h)", re.ASCII)
_WATER_DENSITY = "1000 kg/m3"  # Makes 1 kg/m2 of rain 1 mm.


def _make_key(units: str) -> str:
    """Return `units` in lower case, without spaces, exponent signs or superscripts."""
    text = unicodedata.normalize("NFKC", units.replace("˚", "°")).lower().replace("−", "-")
    return re.sub(r"[\s_^·]|\*\*|\.(?!\d)", "", re.sub(r"[\s_]per[\s_]", "/", text))


_CANONICAL = {
    alias: canonical
    for canonical, aliases in _ALIASES.items()
    for alias in (_make_key(canonical), *aliases.split())
}
# A column name drops punctuation from its units: wind_ms, ghi_wm2, speed_m_s.
_UNPUNCTUATED = {re.sub(r"[/-]", "", key): units for key, units in _CANONICAL.items()}


def _parse_units(text: str) -> tuple[float, str] | None:
    """Return the scale and the canonical spelling, or None if `text` is not a listed unit."""
    key = _make_key(text)
    if key in _CANONICAL:
        return 1.0, _CANONICAL[key]
    numerator, _, denominator = key.partition("/")
    if numerator in _CURRENCIES and (denominator in _CANONICAL or (key != "p" and not denominator)):
        currency, scale = _CURRENCIES[numerator]
        return scale, f"{currency}/{_CANONICAL[denominator]}" if denominator else currency
    if match := _ENERGY_PER_PERIOD.fullmatch(key):
        hours = int(match["count"]) / (60 if match["unit"] == "min" else 1)
        return 1 / hours, _CANONICAL[match["power"]]
    text = " ".join(text.lower().replace("−", "-").split())
    match = _SCALED.fullmatch(text) or _DIVIDED.fullmatch(text) if len(text) < 80 else None
    if not match or not (base := _parse_units(match["base"])):
        return None
    groups = match.groupdict()
    scale = _SCALE_WORDS.get(groups.get("word") or groups.get("sign") or "", 1)
    scale *= float((groups.get("number") or "1").replace(",", ".")) / int(groups["divisor"] or 1)
    return (scale * 10.0 ** int(groups.get("power") or 0) * base[0], base[1]) if scale else None


def split_scale(units: str) -> tuple[float, str]:
    """Return the factor and the base unit: (0.1, "degC") for "tenths of °C"."""
    return _parse_units(units) or (1.0, units.strip())


def tidy(units: str | None) -> str | None:
    """Return the canonical spelling of `units`, or None if they are blank or "unknown"."""
    if _make_key(text := str(units or "")) in ("", "unknown", "none", "~", "n/a"):
        return None
    scale, base = split_scale(text)
    return base if scale == 1 else f"{scale:.12g} {base}"


def is_known(units: str) -> bool:
    """Return whether `units` is a listed weather, energy or price unit, in any spelling."""
    return _parse_units(units) is not None


def is_valid(units: str) -> bool:
    """Return whether `units` is a listed unit or one that UDUNITS parses."""
    return is_known(units) or is_convertible(units, f"2 ({units})")


def join_unit_words(words: list[str]) -> str | None:
    """Return the units that the words of a name spell, such as ["eur", "mwh"], or None."""
    if units := _UNPUNCTUATED.get("".join(words).lower()):
        return units
    spellings = (" ".join(words), f"{words[0]}/{''.join(words[1:])}".rstrip("/"))
    return next((tidy(spelling) for spelling in spellings if is_known(spelling)), None)


def get_currency(units: str | None) -> str | None:
    """Return the currency of price units, such as "GBP" for "p/kWh", or None."""
    numerator = split_scale(units or "")[1].partition("/")[0]
    return numerator if _CURRENCIES.get(numerator.lower(), ("",))[0] == numerator != "" else None


@dataclass(frozen=True)
class Conversion:
    """value * scale + offset. A difference, such as an error, takes the scale alone."""

    scale: float = 1.0
    offset: float = 0.0

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Without the noise that would break ties: 298.25 K is 25.1 degC, not a little more."""
        if 0 < self.scale < 1:
            values = values / float(f"{1 / self.scale:.13g}")
        elif self.scale != 1:
            values = values * self.scale
        if self.offset:
            values = values + self.offset
        if self.offset and values.dtype == np.float32:
            return values.round(4)  # What float32 holds of a temperature in kelvin.
        noisy = self.offset or self.scale > 1
        return values.round(9) if noisy and values.dtype == np.float64 else values


@cache
def conversion(source: str, target: str) -> Conversion:
    """How to turn values in `source` units into `target` units."""
    if tidy(source) == tidy(target):
        return Conversion()
    import cf_units

    (old_scale, old_base), (new_scale, new_base) = split_scale(source), split_scale(target)
    try:
        if (currency := get_currency(source)) != get_currency(target):
            raise ValueError("different currencies")
        # UDUNITS has neither currencies nor the watt-hour.
        old, new = (
            cf_units.Unit(re.sub(r"([kMGT]?)Wh", r"(\1W.h)", base.replace(currency or "1", "1")))
            for base in (old_base, new_base)
        )
        water = cf_units.Unit(_WATER_DENSITY)
        old = next(unit for unit in (old, old / water, old * water) if unit.is_convertible(new))
    except (ValueError, StopIteration):
        raise InputError(f"'{source}' cannot be converted to '{target}'") from None
    zero, thousand = old.convert(np.array([0.0, 1000.0]), new) / new_scale
    # Rounded, so that 25 degC is exactly the 298.15 K that a file would hold.
    scale = (thousand - zero) / 1000 * old_scale
    return Conversion(float(f"{scale:.14g}"), float(f"{zero:.14g}"))


def is_convertible(source: str, target: str) -> bool:
    try:
        conversion(source, target)
    except InputError:
        return False
    return True
