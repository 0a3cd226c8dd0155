"""Print the tables of docs/study.md and draw its figures, from a finished study's results.

python examples/loss_study/findings.py WORK FIGURES
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import tailcast

PRESSURE, TEMPERATURE = "mean_sea_level_pressure", "2m_temperature"
COLOURS = {
    "mse": "#d55e00",
    "mae": "#e69f00",
    "crps": "#0072b2",
    "gencast": "#009e73",
    "calibrated": "#cc79a7",
    "persistence": "#555555",
    "climatology": "#999999",
}
TRAINED = list(COLOURS)[:5]

# Each column is a heading, a variable, a metric, an event and its decimals.
TABLES = {
    "Average": [
        ("Pressure RMSE", PRESSURE, "rmse", "", 2),
        ("CRPS", PRESSURE, "crps", "", 2),
        ("Spread / error", PRESSURE, "spread_skill", "", 2),
        ("Temperature RMSE", TEMPERATURE, "rmse", "", 2),
        ("CRPS", TEMPERATURE, "crps", "", 2),
        ("Spread / error", TEMPERATURE, "spread_skill", "", 2),
    ],
    "Reach": [
        ("Lows: reach", PRESSURE, "reach", "P0-0.5", 1),
        ("Of the mean", PRESSURE, "reach_of_mean", "P0-0.5", 1),
        ("On the day", PRESSURE, "bias_by_observed", "P0-0.5", 1),
        ("Heat: reach", TEMPERATURE, "reach", "P99.5-100", 2),
        ("Of the mean", TEMPERATURE, "reach_of_mean", "P99.5-100", 2),
        ("On the day", TEMPERATURE, "bias_by_observed", "P99.5-100", 2),
    ],
    "Tail shape": [
        ("Lows: xi gap", PRESSURE, "xi_gap", "lower", 2),
        ("1-year level gap", PRESSURE, "return_level_gap", "lower 1-year", 1),
        ("Heat: xi gap", TEMPERATURE, "xi_gap", "upper", 2),
        ("1-year level gap", TEMPERATURE, "return_level_gap", "upper 1-year", 2),
    ],
    "Tail calibration": [
        ("Lows: observed / forecast", PRESSURE, "occurrence_ratio", "<p1", 2),
        ("Severity bias", PRESSURE, "severity_bias", "<p1", 3),
        ("Heat: observed / forecast", TEMPERATURE, "occurrence_ratio", ">p99", 2),
        ("Severity bias", TEMPERATURE, "severity_bias", ">p99", 3),
    ],
    "Records": [
        ("Heat records: observed / forecast", TEMPERATURE, "occurrence_ratio", ">record", 2),
        ("Skill", TEMPERATURE, "record_skill", ">record", 2),
        ("Low-pressure records: skill", PRESSURE, "record_skill", "<record", 2),
    ],
    "Value": [
        ("Lows, cost / loss 0.05", PRESSURE, "value_at_0.05", "<p1", 2),
        ("0.2", PRESSURE, "value_at_0.2", "<p1", 2),
        ("Heat, 0.05", TEMPERATURE, "value_at_0.05", ">p99", 2),
        ("0.2", TEMPERATURE, "value_at_0.2", ">p99", 2),
    ],
}


def select(table, **wanted):
    rows = table.fillna({"event": ""})
    for column, value in wanted.items():
        rows = rows[rows[column] == value]
    scale = np.where(rows["units"] == "Pa", 0.01, 1)  # To hPa.
    return rows.assign(**{name: rows[name] * scale for name in ("value", "low", "high")})


def cell(rows, decimals):
    if rows.empty or np.isnan((row := rows.iloc[0])["value"]):
        return ""
    value, low, high = (f"{row[name]:z,.{decimals}f}" for name in ("value", "low", "high"))
    return (value if np.isnan(row["low"]) else f"{value} ({low}, {high})").replace("-", "−")


def print_table(title, headings, rows):
    lines = [["Forecast", *headings], ["---"] * (1 + len(headings))]
    lines += [[f"`{model}`", *cells] for model, cells in rows.items() if any(cells)]
    if lines[2:]:
        print(f"\n{title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n")


def print_scores(table, lead, *, suffix=""):
    wanted = {"region": "all", "lead_hours": lead}
    for title, columns in TABLES.items():
        rows = {
            model: [
                cell(select(table, **wanted, model=model, variable=v, metric=m, event=e), decimals)
                for _, v, m, e, decimals in columns
            ]
            for model in COLOURS
        }
        print_table(f"{title}, {lead} h{suffix}", [column[0] for column in columns], rows)


def print_desk(desk):
    """Futures, in thousands. Differences are from the first model."""
    wanted = {"variable": "degree_day_futures", "region": "all", "metric": "profit"}
    rows = {}
    for model in COLOURS:
        found = [
            select(table, **wanted, model=model, event=strategy)
            for strategy in ("mean", "calibrated")
            for table in (desk.scores, desk.differences)
        ]
        rows[model] = [cell(each[["value", "low", "high"]] / 1000, 0) for each in found]
    print_table("Desk", ["Profit", "Less `mse`'s", "Calibrated by the desk", "Less `mse`'s"], rows)


def two_panels():
    plt.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.size": 10})
    return plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")


def draw_reach(results, lead):
    figure, panels = two_panels()
    tails = (
        (PRESSURE, -1, "Low pressure", "hPa too mild"),
        (TEMPERATURE, 1, "Heat", "K too mild"),
    )
    for panel, (variable, sign, title, units) in zip(panels, tails, strict=True):
        lines = [(model, "reach", model, "-") for model in TRAINED]
        for model, metric, label, style in [*lines, ("crps", "reach_of_mean", "crps, mean", "--")]:
            wanted = {"variable": variable, "metric": metric, "lead_hours": lead}
            rows = select(results.scores, region="all", model=model, **wanted)
            rows = rows[rows["event"].str.startswith("P9") == (sign > 0)]
            bands, (value, low, high) = (
                rows["event"],
                -sign * rows[["value", "low", "high"]].values.T,
            )
            panel.plot(bands, value, style, color=COLOURS[model], label=label)
            if metric == "reach":
                panel.fill_between(bands, low, high, color=COLOURS[model], alpha=0.12, linewidth=0)
        panel.axhline(0, color="black", linewidth=0.8)
        panel.set(title=f"{title}, {lead} h ahead", ylabel=units, xlabel="Percentile band")
        panel.tick_params("x", labelrotation=25)
    figure.legend(*panel.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def draw_cases(results):
    figure, panels = two_panels()
    cases = (
        (PRESSURE, "2022-02-18", "Storm Eunice, 18 February 2022", "hPa", lambda pa: pa / 100),
        (TEMPERATURE, "2022-07-19", "The heat of 19 July 2022", "°C", lambda k: k - 273.15),
    )
    storms = results.tables["storms"]
    for panel, (variable, day, title, units, shown) in zip(panels, cases, strict=True):
        rows = storms[(storms["variable"] == variable) & storms["peak"].astype(str).str.match(day)]
        for row in rows.itertuples():
            early = row.lead_hours == 48
            place, colour = (
                list(COLOURS).index(row.model) + (0.17 if early else -0.17),
                COLOURS[row.model],
            )
            panel.hlines(place, shown(row.lowest), shown(row.highest), colour)
            panel.plot(shown(row.forecast), place, "o", color=colour, mfc="w" if early else colour)
        seen = panel.axvline(shown(row.observed), color="black")
        panel.set(title=title, xlabel=f"{units}, over the five land points hit hardest")
        panel.set_yticks(range(len(COLOURS)), COLOURS)
        panel.invert_yaxis()
    keys = [panel.plot([], "o", color="black", mfc=fill)[0] for fill in ("black", "w")]
    labels = ["ERA5", "24 h ahead", "48 h ahead"]
    figure.legend([seen, *keys], labels, loc="outside right center", frameon=False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", type=Path)
    parser.add_argument("figures", type=Path, help="a folder for reach.png and cases.png")
    asked = parser.parse_args()
    results = tailcast.load_results(asked.work / "results")
    for lead in (24, 48):
        print_scores(results.scores, lead)
        print_scores(results.differences, lead, suffix=", less mse's")
    print_desk(tailcast.load_results(asked.work / "desk"))
    asked.figures.mkdir(parents=True, exist_ok=True)
    for name, figure in {"reach": draw_reach(results, 48), "cases": draw_cases(results)}.items():
        figure.savefig(asked.figures / f"{name}.png", dpi=110)


if __name__ == "__main__":
    main()
