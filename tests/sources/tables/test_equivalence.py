"""One simulated data set in many equivalent spellings gives the same scores or a refusal."""

import gzip
import random

import numpy as np
import pandas as pd
import pytest

import tailcast
from tailcast.errors import InputError

HOUR = pd.Timedelta("1h")
HOUR_COUNT = 96
# Each period starts at midnight UTC. Two of them span a clock change in Europe.
START_DATES = ("2024-01-13", "2024-03-29", "2024-07-13", "2024-10-25")
# By quantity: a header, and the scale and offset of its values from the first header's.
HEADERS = {
    "temperature": [
        ("t2m (degC)", 1, 0),
        ("2m_temperature [K]", 1, 273.15),
        ("T2M_F", 1.8, 32),
        ("Temperature at 2 m (0.1 °C)", 10, 0),
        ("t2m (tenths of degrees Celsius)", 10, 0),
        ("t2m_x10", 10, 0),
    ],
    "wind": [
        ("wind_speed_80m (m/s)", 1, 0),
        ("Wind speed at 80 m [KM/H]", 3.6, 0),
        ("WS_80M_KT", 3600 / 1852, 0),
        ("wind speed (mph, 80 m)", 3600 / 1609.344, 0),
    ],
    "rain": [
        ("rain (mm)", 1, 0),
        ("precip_in", 1 / 25.4, 0),
        ("tp (m)", 1e-3, 0),
        ("rain_0.1mm", 10, 0),
    ],
    "power": [
        ("power (MW)", 1, 0),
        ("POWER_KW", 1000, 0),
        ("power [-MW]", -1, 0),
        ("power (kWh/15min)", 250, 0),
    ],
}
# The label in the file, and the zone that the times are written in.
ZONES = [
    ("UTC", "UTC"),
    ("UTC+5:30", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("CET/CEST", "Europe/Berlin"),
    ("Europe/London", "Europe/London"),
    ("EPT", "America/New_York"),
    ("CET", "Europe/Berlin"),
    ("CET", "Etc/GMT-1"),
    ("CST", "America/Chicago"),
]
DATE_FORMATS = ("%Y-%m-%d", "%d.%m.%Y", "%d.%m.%y", "%m/%d/%Y", "%d %b %Y")
AMBIGUOUS_TOKENS = ("CET", "CST", "x10")


def format_times(rng, times, is_interval):
    """Return time columns for UTC `times`, which end hourly intervals if `is_interval`."""
    label, zone = rng.choice(ZONES)
    date_format = rng.choice(DATE_FORMATS)
    aware = times.tz_localize("UTC").tz_convert(zone)
    ends, starts = aware.tz_localize(None), (aware - HOUR).tz_localize(None)
    end_texts, start_texts = (own.strftime(f"{date_format} %H:%M") for own in (ends, starts))
    start_dates = starts.strftime(date_format)
    instants = [
        {f"time ({label})": end_texts},
        {"timestamp": end_texts, "Time zone": label},
        {"valid_time": [time.isoformat() for time in aware]},
        {"Datum": ends.strftime(date_format), f"Uhrzeit ({label})": ends.strftime("%H:%M")},
    ]
    intervals = [
        {f"interval_end ({label})": end_texts},
        {f"Period Start [{label}]": start_texts},
        {
            "start": (aware - HOUR).map(pd.Timestamp.isoformat),
            "end": aware.map(pd.Timestamp.isoformat),
        },
        {f"MTU ({label})": start_texts + " - " + (starts + HOUR).strftime(f"{date_format} %H:%M")},
        {"date": start_dates, f"hour ending ({label})": (starts + HOUR).strftime("%H:%M")},
        {"date": start_dates, "hour": starts.hour + 1, "tz": label},
    ]
    if label == "UTC+5:30":
        del intervals[-2:]  # Its hours do not start at a whole local hour.
    return rng.choice(intervals if is_interval else instants), label


def write_table(rng, directory, quantity, times, values):
    """Write `values` in a random spelling; return the path and the labels that were used."""
    columns, label = format_times(rng, times, quantity in ("rain", "power"))
    header, scale, offset = rng.choice(HEADERS[quantity])
    frame = pd.DataFrame({**columns, header: values * scale + offset})
    directory.mkdir()
    path = directory / rng.choice(["t.csv", "t.csv", "t.csv.gz", "t.parquet", "t.xlsx"])
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False, startrow=rng.choice([0, 3]))
    else:
        separator, decimal = rng.choice([",.", ";,", "\t."])
        text = frame.to_csv(sep=separator, decimal=decimal, index=rng.random() < 0.3)
        text = rng.choice(["", "# Simulated\n\n"]) + text + rng.choice(["", "\nExported 2025\n"])
        data = text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path, f"{label} {header}"


@pytest.mark.parametrize("quantity", HEADERS)
@pytest.mark.parametrize("seed", range(20))
def test_equivalent_spellings_give_the_same_scores(tmp_path, quantity, seed):
    rng, generator = random.Random(f"{quantity}{seed}"), np.random.default_rng(seed)
    times = pd.date_range(rng.choice(START_DATES), periods=HOUR_COUNT, freq="h")
    observed = generator.gamma(2, 2, HOUR_COUNT).round(1)
    predicted = (observed + generator.gamma(1, 1, HOUR_COUNT)).round(1)
    forecast, forecast_labels = write_table(rng, tmp_path / "forecast", quantity, times, predicted)
    truth, truth_labels = write_table(rng, tmp_path / "truth", quantity, times, observed)
    try:
        results = tailcast.verify(forecast, truth, leads=["24h"], metrics=["rmse"], resamples=200)
    except InputError as error:
        labels = f"{forecast_labels} {truth_labels}".replace("CET/CEST", "")
        assert any(token in labels for token in AMBIGUOUS_TOKENS), error
        assert "timezone=" in str(error) or "units=" in str(error)
        return
    score = results.scores.query("metric == 'rmse' and region == 'all'").iloc[0]
    per_unit = {"degF": 1 / 1.8, "km/h": 1 / 3.6, "knot": 1852 / 3600, "mile/h": 1609.344 / 3600}
    per_unit |= {"inch": 25.4, "m": 1000, "kW": 1e-3} | dict.fromkeys(
        ("degC", "K", "m/s", "mm", "MW"), 1
    )
    assert score.n == HOUR_COUNT
    expected = np.sqrt(np.mean((predicted - observed) ** 2))
    assert score.value * per_unit[score.units] == pytest.approx(expected, rel=1e-6)


def test_rain_in_undeclared_tenths_is_refused_despite_a_wet_bias():
    depths = np.random.default_rng(0).gamma(0.5, 6, 300).round(1)
    dates = {"time": pd.date_range("2022-01-01", periods=depths.size)}
    truth = pd.DataFrame({**dates, "precip_24h": 10 * depths})
    forecast = pd.DataFrame({**dates, "precip_24h (mm)": 2 * depths})
    with pytest.raises(InputError, match="5 times the other"):
        tailcast.verify(forecast, truth, leads=["24h"], metrics=["bias"])


def test_a_table_of_dates_is_matched_with_daily_means_but_one_of_times_is_not():
    days = pd.date_range("2022-01-01", periods=40)
    values = np.random.default_rng(0).normal(10, 3, days.size)
    truth = tailcast.Source(pd.DataFrame({"DATE": days, "TAVG": values}), (), {"variable": "t2m"})
    forecast = pd.DataFrame({"date": days, "t2m": values + 1})
    scores = tailcast.verify(forecast, truth, leads=["24h"], metrics=["bias"]).scores
    assert scores.value.iloc[0] == pytest.approx(1)
    with pytest.raises(InputError, match="statistic=mean"):
        tailcast.verify(forecast.rename(columns={"date": "valid_time"}), truth, leads=["24h"])
