"""The few sentences that open the page and close a run."""

from tailcast.report.findings import faults, quantiles, ranking
from tailcast.report.findings.evidence import TOO_SMALL, Finding
from tailcast.report.subject import Subject, View
from tailcast.weather.directions import is_direction

_UNSURE = f"{TOO_SMALL.capitalize()} how right the extremes are. Add starts or a --history."


def verdict(view: View) -> Finding:
    """Who is best, then each kind of fault in a line. The sections give the figures."""
    found = [faults.extremes(view)]
    if "xi_gap" in view.subject.scores:
        found += [faults.tail_shape(view.nearest("xi_gap"))]
    if view.event:
        found += [faults.occurrence(view, view.values), faults.severity(view, view.values)]
    found += [faults.dispersion(view)]
    has_extremes = not is_direction(view.subject.variable, view.subject.about.get("units"))
    sentences = (
        *ranking.on_average(view).sentences,
        *view.subject.seen_in_training,
        *ranking.in_the_tail(view),
        *(f"{finding.heading}." for finding in found if finding.faulted),
        *quantiles.stated(view),
        *[_UNSURE] * (has_extremes and any(finding.unsure for finding in found)),
    )
    faulted = dict.fromkeys(model for finding in found for model in finding.faulted)
    return Finding(ranking.headline(view), sentences, tuple(faulted))


def recorded(subject: Subject) -> tuple[str, ...]:
    """The findings that another command wrote. Each of `extremes` opens with its variable."""
    lines = subject.results.receipt.get("findings", ())
    if subject.kind != "extremes":
        return tuple(lines)
    opening = f"{subject.variable}, "
    own = (line.removeprefix(opening) for line in lines if line.startswith(opening))
    return tuple(line[:1].upper() + line[1:] for line in own)
