"""The header parser: every token of a column header goes into one `ColumnDescriptor`."""

import re
from functools import lru_cache
from typing import Any

from tailcast.sources.tables.datetimes.zone_names import REGIONS, find_city_zone, split_zone_names
from tailcast.sources.tables.table import (
    ColumnDescriptor,
    Request,
    Table,
    normalize_name,
)
from tailcast.weather import units
from tailcast.weather.variables import canonical_name, describe

FLAGS = ("flag", "quality", "qc", "qualityflag", "qcflag", "qualitycode")
# Without case or punctuation, best first.
_KEYS = {
    "init": "inittime init initdate initializationtime initialisationtime initialization "
    "initialisation initialtime forecastreferencetime referencetime reftime issuetime issuedate "
    "issuedtm issuedat issued issue basetime basedate runtime rundate modelrun run fcdate fcstdttm",
    "valid": "validtime valid validdate validdatetime validdttm validat validitytime targettime "
    "targetdate targetdtm verificationtime verificationdate obstime observationtime obsdate",
    # Either of the two, depending on what else the table holds.
    "time": "datetime timestamp date time isotime datum yyyymmddhh yyyymmdd dt dtm mtu",
    "lead": "leadtime lead lt predictiontimedelta forecastperiod forecaststep step "
    "forecasthorizon horizon forecastlead fcstlead tau",
    "member": "member ensemblemember ensmember memberid membernumber realization realisation "
    "ensemble ens mem mbr number sample",
    "quantile": "quantile quantilelevel percentile",
    "model": "model modelname fcstmodel forecastmodel system provider forecaster",
    "variable": "variable parameter param var element",
    "units": "units unit uom measureunit einheit",
    "support": "timesupport",
    "timezone": "timezone tz tzcd tzname zeitzone utcoffset gmtoffset utcoffsetseconds "
    "utcoffsetminutes utcoffsetmin utcoffsethours utcoffseth",
    "level": "pressurelevel plev isobaricinhpa levelhpa heightagl heightaboveground sensorheight "
    "measurementheight level height heightm",
    "station": "stationid sid stationsid stationnumber stationcode stnid stn wmoid wmo icao siteid "
    "locationid station site location zoneid zone region farm windfarm plant city point id "
    "stationname sitename locationname name",
    "name": "stationname sitename locationname name station site location",
    "lat": "latitude lat stationlat stationlatitude",
    "lon": "longitude lon long lng stationlon stationlongitude",
    "elevation": "elevation elev altitude alt stationelevation stationheight",
    "year": "year yr yyyy jahr année annee año ano anno jaar",
    "month": "month mon mn mo mm monat mois mes mês mese maand",
    "day": "day dy dd tag jour día dia giorno dag",
    "hour": "hour hr hh hh24 he hb hhmm hrmn timeofday deliveryhour oprhr uhrzeit zeit stunde "
    "heure hora ora uur tijd tid timme klokke klo godzina czas hodina saat время час "
    "時刻 時間 时间 "
    "시간 tunti aika kellonaika klockslag klokkeslett horario orario tijdstip čas óra ώρα",
    "period": "settlementperiod tradingperiod period ptu isp",
    "minute": "minute minutes",
    "other": "doy dayofyear week weekday season index row type error abserror "
    f"bias residual {' '.join(FLAGS)}",
}
KEYS = {role: tuple(names.split()) for role, names in _KEYS.items()}

_LEAD_UNITS = {
    "h": "h hr hrs hour hours",
    "d": "d day days",
    "min": "min mins minute minutes",
    "s": "s sec secs second seconds",
}
LEAD_UNITS = {word: unit for unit, words in _LEAD_UNITS.items() for word in words.split()}
# Lead columns that state their unit: lead_h, horizon_days, forecast_hour, fhr.
LEADS = {
    stem + word: unit
    for stem in (*KEYS["lead"], "forecast", "fcst")
    for word, unit in LEAD_UNITS.items()
    if word != "s" and (stem in KEYS["lead"] or unit in "hd")
} | {"fhr": "h", "fhour": "h", "hoursahead": "h", "daysahead": "d"}


OBSERVED = {"obs", "observation", "observations", "observed", "truth", "actual", "actuals"}
OBSERVED |= {"measured", "measurement", "ytrue", "target", "targetvar", "analysis"}
_FORECAST = {"forecast", "forecasts", "fcst", "fc", "pred", "prediction", "predicted", "ypred"}
_MEANS = {"mean", "mu", "avg", "ensmean"}
_SPREADS = {"sd", "std", "stdev", "stddev", "sigma", "spread", "enssd", "ensstd"}
_STATISTICS = {"mean": "mean", "avg": "mean", "average": "mean", "sum": "sum"}
_STATISTICS |= {"max": "max", "maximum": "max", "min": "min", "minimum": "min"}
_START_WORDS = "start starting beg begin beginning from von anfang beginn début inicio inizio"
_EDGES = dict.fromkeys(_START_WORDS.split(), "start")
_EDGES |= dict.fromkeys(["end", "ending", "to", "until", "bis", "ende", "fin"], "end")
_SHORT_NAMES = {"temp": "temperature", "windspeed": "wind_speed", "wspd": "wind_speed"}
# With one of these, a name is another variable: t2m_max is not 2 m temperature.
_VARIABLE_QUALIFIER = re.compile(
    r"max|min|maximum|minimum|daily|dir|direction|probability|prob|hours|rate|anom|anomaly|soil"
    r"|water|apparent|dew|dewpoint|wet|liquid|gusts?|error|flag|qc|quality|code|u|v|above|below"
    r"|[gl][te]|exceed\w*|[1-9][\d.]*[cm]m"
)
# These are ordinary words or initials too, so they are units only beside a matching quantity.
_CONTEXT_OF_SHORT_UNITS = {
    **dict.fromkeys(("c", "f", "k"), "temp|dew|t2m|tmax|tmin|tavg"),
    **dict.fromkeys(("m", "in"), "height|elev|altitude|depth|diameter|precip|snow"),
    **dict.fromkeys(("ct", "cent", "cents", "ore", "euro", "kr", "¢"), "price|spot"),
    **dict.fromkeys(("try", "ron", "rub", "cad"), "price|spot|cost"),
    "w": "power|capacity",
    "of": "$^",
    **dict.fromkeys(("meter", "metre", "foot", "degree", "maw"), "height|dir"),
}
_POWER_QUANTITY = "power|load|demand|energy|generation|production|output|capacity|wind|solar"
# In load_1000kw, the number may be a scale or a capacity.
_SCALED_POWER = re.compile(r"(?i)(?<![^\W_])(?<!\.)10+[_ ]?[kmg]?wh?(?![^\W_])")
_SCALE_TOKEN = r"tenths?|hundredths?|thousands?|millions?|x10+|10+x|negated"
# By the variables that they can measure. Beside any other, they are part of a model's name.
_UNLISTED_UNITS = {
    "wind|gust|velocity": "bft|beaufort|cms|fps|fts",
    "temp|dew": "rankine|(?-i:d[cCFK])",  # dC may be degrees or tenths.
    "pressure": "torr|psi|atm|bar",
    "radiation|irradiance": "ly|langleys?",
    "height|geopotential": "dam|gpdm",
}
# A number after one of these identifies a model, as in wind_speed_ml_10, and is not a height.
_NUMBERED_MODEL = re.compile(
    r"(?i)\b(ml|ai|nn|knn|rf|xgb|lgbm|lstm|mos|vendor|version|exp|run|seed) \d+\b"
)
_RUNNING_TOTAL = r"cum|cumul\w*|running|[ym]td"
# In "degC*10", either the values or the unit may be multiplied.
_SCALE_NOTE = re.compile(
    r"(?i)(?<!\*)[x*×] ?10|tenth|hundred|thousand|million|^\W*10+$|^\W*(\d+[,.])?000|[千万億亿]"
)
_WORD = re.compile(r"\d+\.\d+[^\W_]*|[^\W_]+|[%°€$£¢]")
# Suffixes that are written without a separator: rainfc, powerkw, SpotPriceEUR, TempC.
_JOINED_SUFFIX = re.compile(
    r"(?i:(?<=[a-z]{2})(?=(?:fc|fcst)(?![^\W_]))|(?<=[a-z]{4})(?=(?:[kmg]wh?|km?ph|mph)(?![^\W_]))"
    r"|(?<=temp)(?=[cf](?![^\W_]))|(?:(?<=precip)|(?<=rain))(?=mm(?![^\W_])))"
    r"|(?<=[a-z]{3})(?=(?:EUR|USD|GBP|DKK|NOK|SEK)(?![^\W_]))"
)
# A temperature scale in the middle of a name, or after a role: temp_f_ecmwf, obs_F.
_TEMPERATURE_LETTER = re.compile(
    r"((?i:temp|temperature|t2m)(?=[_ ][cfCF][_ ][a-zA-Z])|^(?i:obs|observed|forecast)(?=_[CF]$))"
    r"[_ ](.)"
)
# Interval edges that are written without a separator: EndTime, starttime, IntervalEnd.
_JOINED_EDGE = re.compile(
    r"(?i:\b(?:start|end)(?=time|date))|(?<=[a-z])(?:Start|End|Beginning|Ending)(?![a-z])"
)
_HIGH_OR_LOW = re.compile(
    r"(?i)(?<![^\W_])(?:high|low)(?=[_ ]temp)"
    r"|(?:(?<=temp[_ ])|(?<=temperature[_ ]))(?:high|low)(?![^\W_]|[_ ]res)"
)
_BRACKETS = re.compile(r"\(([^()]*)\)|\[([^\[\]]*)\]")
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"  # Word boundaries, where "_" separates words.
_QUANTILE = re.compile(
    rf"{_START}(?:(?:p|q|pct|perc|percentile|quantile|quant)[_ .]?(\d{{1,3}}(?:\.\d+)?)"
    rf"|(\d{{1,3}}(?:\.\d+)?) ?(?:%|(?:st|nd|rd|th)(?:[_ ]percentile)?)|(0\.\d+)){_END}",
    re.ASCII | re.IGNORECASE,
)
_VERTICAL = re.compile(
    rf"(?i){_START}(?:at[_ ])?(?<!\d\.)([1-9][0-9]{{0,3}}(?:[.p][0-9]+)?) ?(m|ft|hpa|mb|mbar)"
    rf"(?:[_ ]?(?:agl|height|above[_ ]ground))?(?![^\W_]|/| s)"
)
_WINDOW = re.compile(
    rf"(?i){_START}(?:([1-9][0-9]{{0,4}}(?:\.[0-9]+)?)[-_ ]?(h|hrs?|hours?|min|minutes?|d|days?)"
    rf"|tp([0-9][0-9])|hourly){_END}"
)
# Here a statistic is how the forecast was made, and not its time support.
_METHOD_WITH_STATISTIC = re.compile(
    r"(?i)ens(emble)?[\W_]*mean|(persist|naive|baseline).*(mean|av[eg])"
    r"|^\W*(rolling|moving|trailing)[\W_]*(mean|avg|average)[\W_]*$"
)
_TIME_WORD = re.compile(r"(date)?time(stamp)?|date|hour|datum|zeit")
# Beside a time word, any other short word may abbreviate a zone.
_ZONE_LIKE = re.compile(
    r"(?!(?:init|fcst|fc|obs|run|ref|base|iso|id|dt|ts|dtm|dttm|at|of|the|day|str|opr|log|mess|meas"
    r"|data|unix|key|raw|last|next|slot|text|gust|max|min|peak|lead|step|sale|for|in|idx"
    r"|fmt|val|col|bin|new|old|avg|num|rec|pred|full|test|post|cast|unit|load|wind|orig|name)$)"
    r"[a-z]{2,4}\d?"
)
_ZONE_MODIFIER = re.compile(r"standard|daylight|summer|winter|solar|dst|sommerzeit|winterzeit")
_TIME_FORMAT = re.compile(
    r"(?i)(?:[ymdhstja]|mon|[\W\d_])*|(?:iso|unix|date|time|hour|sec|str|text|unit|uhr|interval|period).*"
)


def describe_column(table: Table, column: str, *, strict: bool = True) -> ColumnDescriptor:
    """Return the descriptor that a provider declared for `column`, or parse its header.

    Raises:
        InputError: If `strict`, and `require_understood` rejects the header.
    """
    descriptor = table.declared.get(column) or parse_header(column, table.units.get(column, ""))
    if strict:
        require_understood(descriptor, table.request)
    return descriptor


def is_label_column(name: str) -> bool:
    """Return whether a column holds identifiers or dates, so that 1.10 and 1.1 differ."""
    roles = ("station", "model", "valid", "init", "time", "hour")
    return any(normalize_name(name) in KEYS[role] for role in roles)


def require_understood(descriptor: ColumnDescriptor, request: Request) -> None:
    """Raise InputError if the header has an unknown token that no override replaces."""
    usual = describe(descriptor.variable).units or "MW"
    for token in descriptor.unknown_tokens:
        key, meaning = "units", "the units or their scale"
        example = "degC" if usual == "K" else usual
        if token.isdigit() and descriptor.variable == "wind_speed":
            key, meaning, example = "variable", "a height or a level", f"{token}m_wind_speed"
        elif re.fullmatch(_RUNNING_TOTAL, token.lower()):
            key, meaning, example = "accumulation", "a running total", "24h-restart"
        elif _SCALED_POWER.fullmatch(token):
            example = f"1e{token.count('0')} {units.tidy(token.lstrip('10_ '))}"
        elif "10" in token or "tenth" in token.lower():
            example = f"0.1 {example}"
        if key not in request.overrides:
            raise request.build_error(
                f"'{token}' in the header of '{descriptor.column}' may give {meaning}, and is not "
                f"understood. State the {key}, as in {request.format_override(**{key: example})}"
            )


@lru_cache(maxsize=4096)
def parse_header(name: str, annotation: str = "") -> ColumnDescriptor:
    """Parse a header such as `ecmwf_t2m_p90`, `Wind speed at 80 m (km/h)` or `hour_ending_EST`.

    `annotation` is the text that was split from `name`: its brackets, or its cell in a units row.
    """
    text = name[:200]
    notes = [annotation, *(round_ or square for round_, square in _BRACKETS.findall(text))]
    notes = [part.strip() for note in notes for part in re.split(r";|,(?!\d)", note[:200])]
    notes, text = list(dict.fromkeys(filter(None, notes))), _BRACKETS.sub(" ", text)
    values = _parse_time_tokens(text, notes)
    # Brackets stay in a name if they distinguish it from another, as in `t2m (ifs)`.
    qualifiers = [
        n
        for n in notes
        if _is_qualifier(n) or (n.isalpha() and f"({n})" in name and not units.is_valid(n))
    ]
    unit_notes = [note for note in notes if units.tidy(note) and note not in qualifiers]
    text = " ".join([text, *qualifiers])
    text = _TEMPERATURE_LETTER.sub(r"\1_deg\2", _JOINED_SUFFIX.sub(" ", text))
    text = _HIGH_OR_LOW.sub(lambda match: "max" if len(match[0]) == 4 else "min", text)
    text = _take_quantile(text, values)
    text = _take_window(text, values)
    without_vertical = _take_vertical(text, values)
    variable, words = _take_variable(text, without_vertical, values)
    suffix, words = (
        ("", words) if any(map(units.is_known, unit_notes)) else _take_units(words, variable)
    )
    declared = max(unit_notes, key=units.is_known, default=None)
    values["units"] = suffix or units.tidy(declared)
    unknown = _find_unknown_tokens(words, unit_notes, variable, None if suffix else declared)
    if re.search(_POWER_QUANTITY, text.lower()):
        unknown += _SCALED_POWER.findall(text)
    if re.fullmatch(r"(.* )?[kMG]?Wh", values["units"] or ""):
        unknown += [word for word in words if re.fullmatch(_RUNNING_TOTAL, word.lower())]
    stem_words = _WORD.findall(without_vertical)
    stem = "_".join(_take_units(stem_words, variable)[1] if suffix else stem_words)
    values["stem"] = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", stem).lower()
    words = _take_roles(words, text, variable, values)
    values["model"] = name if len(words) == len(_WORD.findall(name)) else "_".join(words)
    return ColumnDescriptor(name, variable=variable, unknown_tokens=tuple(unknown), **values)


def _find_unknown_tokens(
    words: list[str], notes: list[str], variable: str, declared_units: str | None
) -> list[str]:
    """Return the unconsumed `words` and bracketed `notes` that may change the values."""
    patterns = [_SCALE_TOKEN]
    patterns += [own for names, own in _UNLISTED_UNITS.items() if re.search(names, variable)]
    words = _NUMBERED_MODEL.sub(r"\1", " ".join(words)).split()
    lower = {word.lower() for word in words} - OBSERVED - _FORECAST
    # Beside another word, these are part of a model's name: lgbm_log, running_mean.
    patterns += [r"log\d*"] if len(lower) == 1 else []
    patterns += [_RUNNING_TOTAL] if describe(variable).has_window and not lower & _MEANS else []
    patterns += [r"[1-9]\d+"] if variable == "wind_speed" else []
    unknown = [word for word in words if re.fullmatch("|".join(patterns), word, re.IGNORECASE)]
    for note in (note for note in notes if not units.is_known(note)):
        must_be_units = re.match(r"\W*\d", note) or (variable and note == declared_units)
        if _SCALE_NOTE.search(note) or (must_be_units and not units.is_valid(note)):
            unknown.append(note)
    return unknown


def _parse_time_tokens(text: str, notes: list[str]) -> dict[str, Any]:
    """Return the zone, the interval edge and the remaining name, as for a column of times."""
    zones, rest = split_zone_names(text)
    words = _WORD.findall(_JOINED_EDGE.sub(r" \g<0> ", rest).lower())
    note_words = _WORD.findall(" ".join(split_zone_names(note)[1] for note in notes).lower())
    edges = [word for word in (*words, *note_words) if word in _EDGES]
    edges += ["start"] if words == ["hb"] else []  # Hour beginning.
    for note in notes:
        note = " ".join(word for word in note.split() if word.lower() not in _EDGES)
        is_format = _TIME_FORMAT.fullmatch(note) or note in LEAD_UNITS
        zones += split_zone_names(note)[0] or (
            [] if is_format else [find_city_zone(note.split()) or note]
        )
    others = [word for word in words if word not in _EDGES and not _TIME_WORD.fullmatch(word)]
    if zones:  # Any modifier or number makes it another zone, which is then not known.
        modifiers = [
            *filter(_ZONE_MODIFIER.fullmatch, others + note_words),
            *filter(str.isdigit, others),
        ]
        zones = [f"{zones[0]} {modifiers[0]}"] if modifiers else zones
    elif any(map(_TIME_WORD.fullmatch, words)):
        # A first word qualifies the time, as in bid_time, unless it is written as an abbreviation.
        is_abbreviation = words[0][-1] in "tz" or (words[0].upper() in text and not text.isupper())
        candidates = [word for word in others if is_abbreviation or word != words[0]]
        suspects = [
            *filter(_ZONE_LIKE.fullmatch, candidates),
            *filter(_ZONE_MODIFIER.fullmatch, others),
        ]
        city = find_city_zone([word for word in others if word.title() not in REGIONS])
        zones = [city] if city else suspects
    return {
        "time_name": normalize_name("".join(word for word in words if word not in _EDGES)),
        # A specific zone takes precedence over "local".
        "zone": min(zones, key=lambda zone: zone.lower().startswith("lo"), default=None),
        "edge": _EDGES[edges[-1]] if edges else "end" if words == ["he"] else None,
    }


def _is_qualifier(note: str) -> bool:
    """Return whether bracketed text gives a height, statistic, window or role and no units."""
    words = set(_WORD.findall(_WINDOW.sub("", _VERTICAL.sub("", note)).lower()))
    return note != "min" and words <= {*_STATISTICS, *OBSERVED, *_FORECAST, "daily"}


def _take_quantile(text: str, values: dict[str, Any]) -> str:
    match = _QUANTILE.search(text)
    if not match or (level := float(match[match.lastindex or 0])) > 100:
        return text
    if match[3] and units.join_unit_words(_WORD.findall(text[match.end() :])[:1] or ["?"]):
        return text  # A scale, as in rain_0.1_mm.
    values.update(kind="quantile", quantile_level=level)
    return f"{text[: match.start()]} {text[match.end() :]}"


def _take_window(text: str, values: dict[str, Any]) -> str:
    """Consume a duration beside an amount or a statistic. Any other duration may be a lead."""
    match = _WINDOW.search(text)
    rest = _WINDOW.sub(lambda found: " tp " if found[3] else " ", text, count=1)
    words = _WORD.findall(rest)
    is_method = _METHOD_WITH_STATISTIC.search(rest)
    statistics = [word for word in words if word.lower() in _STATISTICS and not is_method]
    values["statistic"] = _STATISTICS[statistics[-1].lower()] if statistics else None
    if not match:
        return text
    if describe(_find_variable(words)[0]).has_window:
        statistics = []  # The maximum of an amount is another variable.
    elif not statistics:
        return text
    unit = (match[2] or "h").lower()
    values["window"] = f"{match[1] or match[3] or 1}{'min' if unit[0] == 'm' else unit[0]}"
    return re.sub(rf"{_START}{statistics[-1]}{_END}", " ", rest) if statistics else rest


def _take_vertical(text: str, values: dict[str, Any]) -> str:
    if not (match := _VERTICAL.search(text)):
        return text
    number, unit = float(match[1].lower().replace("p", ".")), match[2].lower()
    key = "height" if unit in ("m", "ft") else "pressure_level"
    values[key] = round(number * 0.3048, 1) if unit == "ft" else number
    return f"{text[: match.start()]} {text[match.end() :]}"


def _take_variable(
    text: str, without_vertical: str, values: dict[str, Any]
) -> tuple[str, list[str]]:
    """Return the variable, with its height, level and qualifiers, and the other words."""
    words = _WORD.findall(_VERTICAL.sub(r" \1\2 ", text))
    name, run = _find_variable(words)
    height, level = values.get("height"), values.get("pressure_level")
    if (height or level) and _VERTICAL.search(" ".join(words[: run.start] + words[run.stop :])):
        name, run = _find_variable(words := _WORD.findall(without_vertical))
        base = re.sub(r"^[\d.]+m_", "", name)
        name = name and (
            canonical_name(f"{height:g}m_{base}") if height else canonical_name(base, level)
        )
    if not name:
        return "", _WORD.findall(text)
    lower = [word.lower() for word in words]
    if not level and (match := re.fullmatch(r"wind_speed_(\d\d|[12]\d\d)", name)):  # m or hPa?
        return "wind_speed", [*words[: run.start], match[1], *words[run.stop :]]
    indices = {i for i, word in enumerate(lower) if i in run or _VARIABLE_QUALIFIER.fullmatch(word)}
    indices |= {  # The statistic in daily_mean, and the threshold in gt_25.
        i + 1
        for i in indices - {*run, len(words) - 1}
        if (lower[i] == "daily" and lower[i + 1] in _STATISTICS) or lower[i + 1][0].isdigit()
    }
    if len(indices) > len(run):
        parts = [lower[i] for i in sorted(indices)]
        is_rewritten = (height or level) and words == _WORD.findall(without_vertical)
        name = "_".join(
            [name, *(lower[i] for i in sorted(indices - {*run}))] if is_rewritten else parts
        )
    return name, [word for index, word in enumerate(words) if index not in indices]


def _find_variable(words: list[str]) -> tuple[str, range]:
    """Return the known variable that the longest run of `words` names, and that run."""
    for length in range(min(len(words), 8), 0, -1):
        for start in range(len(words) - length + 1):
            text = "_".join(words[start : start + length]).lower()
            name = canonical_name(_SHORT_NAMES.get(text, text))
            variable, level = describe(name), name.rpartition("_")[2]
            # w12 is a member number, not the vertical velocity at 12 hPa.
            is_number = level.isdecimal() and int(level) < 100 and variable.name != "wind_speed"
            if (variable.aliases or variable.units) and not is_number:
                return name, range(start, start + length)
    return "", range(0)


def _take_units(words: list[str], variable: str) -> tuple[str, list[str]]:
    """Return the units that the longest run of `words` spells, or "", and the other words."""
    context = f"{variable} {' '.join(words)}".lower()
    for length in range(min(len(words), 4), 0, -1):
        for start in range(len(words) - length, -1, -1):
            run, others = words[start : start + length], words[:start] + words[start + length :]
            if not (found := units.join_unit_words(run)) or found == "1":
                continue
            if re.match(r"[1-9]|[\d.]+ ?(deg|km|°)\w*(?<![cfk])$", " ".join(run), re.IGNORECASE):
                continue  # A height, a capacity or a grid spacing, not a scale.
            following = {word.lower() for word in words[start + length :]}
            is_last = following <= {*OBSERVED, *_FORECAST, *_STATISTICS, *_SPREADS}
            if pattern := _CONTEXT_OF_SHORT_UNITS.get("".join(run).lower()):
                is_units = is_last and bool(re.search(pattern, context))
            elif variable:
                is_units = not units.get_currency(found)
            elif found == "GW" and not is_last:  # Initials in gw_model.
                is_units = bool(re.search(_POWER_QUANTITY, context))
            else:
                is_units = "W" in found or (bool(others) and (is_last or len("".join(run)) > 3))
            if is_units:
                return found, others
    return "", words


def _take_roles(words: list[str], text: str, variable: str, values: dict[str, Any]) -> list[str]:
    """Consume the words that mark observations, forecasts, a mean or a spread."""
    lower = {word.lower() for word in words} | {normalize_name(text)}
    values.update(observed=bool(lower & OBSERVED), forecast=bool(lower & _FORECAST))
    markers = (
        OBSERVED | _FORECAST | {"value"} | ({"sum"} if describe(variable).has_window else set())
    )
    moments = [word for word in words if word.lower() in _MEANS | _SPREADS]
    if moments and "kind" not in values:
        values["kind"] = "mean" if moments[0].lower() in _MEANS else "spread"
        markers.add(moments[0].lower())
    return [word for word in words if word.lower() not in markers]
