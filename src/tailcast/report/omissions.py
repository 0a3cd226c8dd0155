"""What was left out of the sample, gathered over leads."""

import pandas as pd

from tailcast.report.words import leads_text, variable_title
from tailcast.study.results import Results

_MOST_NAMED = 3  # Variables, beside one reason.


def omissions(results: Results) -> pd.DataFrame:
    """One row for each reason in the coverage table: status, reason, where, starts and pairs."""
    columns = ["variable", "lead_hours", "status", "starts", "pairs", "reason", "code"]
    coverage = results.coverage.reindex(columns=columns)
    variables = coverage.variable.nunique()
    reasons: dict[tuple[str, str], list] = {}
    for row in coverage[coverage.status != "scored"].itertuples():
        reasons.setdefault((row.status, row.reason), []).append(row)
    rows = [
        {
            "status": status,
            "reason": reason,
            "code": own[0].code,
            "where": _where(own, variables, results.receipt, with_leads=own[0].code != "inference"),
            "starts": _starts(own),
            "pairs": sum(int(row.pairs) for row in own if pd.notna(row.pairs)),
        }
        for (status, reason), own in reasons.items()
    ]
    return pd.DataFrame(rows, columns=["status", "reason", "code", "where", "starts", "pairs"])


def get_inferences(results: Results) -> list[str]:
    """Return a sentence for each assumption or conversion that changed a number."""
    rows = omissions(results)
    rows = rows[rows.code == "inference"]
    return [f"{row.reason} ({row.where})".removesuffix(" ()") for row in rows.itertuples()]


def _starts(rows: list) -> int:
    """The most at any one lead and variable: the same starts recur at the others."""
    return max((int(row.starts) for row in rows if pd.notna(row.starts)), default=0)


def _where(rows: list, variables: int, receipt: dict, *, with_leads: bool) -> str:
    own = list(dict.fromkeys(row.variable for row in rows if row.variable))
    leads = sorted({row.lead_hours for row in rows if with_leads and pd.notna(row.lead_hours)})
    parts = [variable_title(name, receipt) for name in own] if len(own) < variables else []
    parts = parts if len(parts) <= _MOST_NAMED else [f"{len(parts)} variables"]
    return ", ".join(filter(None, [*parts, leads_text(leads, every=False)]))
