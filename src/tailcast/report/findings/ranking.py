"""Which model is best, by how much, and whether that is beyond noise."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from tailcast.report.findings.evidence import TOO_SMALL, Finding, interval_text
from tailcast.report.subject import Score, View
from tailcast.report.words import agree, amount, leads_text, named, number, percent


@dataclass(frozen=True)
class Ranking:
    title: str  # Of the metric.
    units: str
    lower_is_better: bool
    order: list[Score]  # Best first.
    gaps: dict[str, Score | None]  # Each other model's score, less the best's.
    absent: list[str]  # Models without this score, which the ranking says nothing about.

    @property
    def best(self) -> Score:
        return self.order[0]

    @property
    def beaten(self) -> list[str]:
        return [model for model, gap in self.gaps.items() if gap and gap.clear == 1]

    @property
    def level(self) -> list[str]:
        """The best, and those that it does not clearly beat."""
        return [score.model for score in self.order if score.model not in self.beaten]

    @property
    def winner(self) -> str | None:
        return self.best.model if self.gaps and len(self.level) == 1 else None

    @property
    def tested(self) -> bool:
        return any(gap and gap.has_interval for gap in self.gaps.values())


def rank(view: View, metric: str | None, event: str = "") -> Ranking | None:
    if metric is None or not (scores := view.scores(metric, event)):
        return None
    about = view.subject.metric(metric)
    lower = about["better"] == "lower"
    order = sorted(scores, key=lambda score: score.value if lower else -score.value)
    gaps = {s.model: view.difference(metric, event, s.model, order[0].model) for s in order[1:]}
    absent = [model for model in view.subject.models if model not in (order[0].model, *gaps)]
    return Ranking(about["title"], view.subject.scores[metric].units, lower, order, gaps, absent)


def average_ranking(view: View) -> Ranking | None:
    return rank(view, view.subject.average_metric)


def tail_ranking(view: View) -> Ranking | None:
    """None where the event never occurred: a model would win by merely never forecasting it."""
    rates = view.scores("base_rate", view.event)
    if not view.event or (rates and not rates[0].value):
        return None
    return rank(view, view.subject.tail_metric, view.event)


def on_average(view: View) -> Finding:
    ranking = average_ranking(view)
    if ranking is None:
        return Finding("Scores by lead")
    sentence = " ".join([comparison(ranking, "On average"), *_exceptions(view, ranking.best.model)])
    return Finding(_heading(ranking, "on average"), (sentence,))


def _exceptions(view: View, best: str) -> list[str]:
    """A score over all leads can hide leads at which another model clearly wins."""
    subject, won = view.subject, defaultdict(list)
    if view.lead < subject.leads.size - 1 or subject.average_metric is None:
        return []
    values = subject.scores[subject.average_metric].numbers[0, 0, :, view.region, :-1]
    values = values if subject.metric(subject.average_metric)["better"] == "lower" else -values
    for lead in np.flatnonzero((values < values[subject.models.index(best)]).any(axis=0)):
        if (ranking := average_ranking(replace(view, lead=int(lead)))) and ranking.winner:
            won[ranking.winner].append(subject.leads[lead])
    return [
        f"At {leads_text(hours, every=False)}, {named(model)} is best instead."
        for model, hours in won.items()
    ]


def in_the_tail(view: View) -> tuple[str, ...]:
    if not view.event or view.subject.tail_metric is None:
        return ()
    if ranking := tail_ranking(view):
        return (comparison(ranking, f"For {view.values}"),)
    return (f"No {view.values} were observed, so {TOO_SMALL} which model is best there.",)


def headline(view: View) -> str:
    average, tail = average_ranking(view), tail_ranking(view)
    if average is None or tail is None or tail.absent != average.absent:
        if only := average or tail:
            return _heading(only, "on average" if average else "in the tail")
        return "There is no score here to rank the models by"
    if average.winner and average.winner == tail.winner:
        return f"{named(average.winner)} is best, on average and in the tail"
    if average.winner and tail.winner:
        return f"{named(average.winner)} is best on average, but {named(tail.winner)} in the tail"
    if average.winner:
        return f"{named(average.winner)} is best on average; the tail has no clear winner"
    if tail.winner:
        return f"{named(tail.winner)} is best in the tail; on average there is no clear winner"
    return _heading(average, "on average or in the tail")


def _heading(ranking: Ranking, where: str) -> str:
    if not ranking.gaps:
        return f"{named(ranking.best.model)} has {_score_text(ranking)}"
    if ranking.winner:
        return f"{named(ranking.winner)} is best {where}"
    if not ranking.tested:
        return f"{TOO_SMALL.capitalize()} which model is best"
    return f"No model is clearly best {where}"


def comparison(ranking: Ranking, opening: str) -> str:
    text = _comparison(ranking, opening)
    if absent := ranking.absent:
        text += f" {named(*absent)} {agree(absent, 'has', 'have')} no such score here."
    return text


def _comparison(ranking: Ranking, opening: str) -> str:
    best, score = named(ranking.best.model), _score_text(ranking)
    if not ranking.gaps:
        return f"{opening}, {best} has {score} ({interval_text(ranking.best, digits=3)})."
    if not ranking.tested:
        return f"{opening}, {best} is ahead with {score}, but {TOO_SMALL} whether that is noise."
    if ranking.winner:
        return f"{opening}, {best} is best, with {score}: {_margin(ranking, ranking.order[1])}."
    rival = next(other for other in ranking.order[1:] if other.model in ranking.level)
    if rival.value == ranking.best.value:
        return f"{opening}, {named(ranking.best.model, rival.model)} tie, with {score}."
    gap, beaten = ranking.gaps[rival.model], ranking.beaten
    among = " among so many comparisons" if gap and (gap.low > 0 or gap.high < 0) else ""
    rest = f" It clearly beats {named(*beaten)}." if beaten else ""
    margin = _margin(ranking, rival)
    return f"{opening}, {best} has {score}: {margin}, which could be noise{among}.{rest}"


def _score_text(ranking: Ranking) -> str:
    title = ranking.title
    if title[1:2].islower() and not title.startswith("Brier"):
        title = title[0].lower() + title[1:]
    article = "an" if title.startswith(("RMSE", "MAE", *"aeiouAEIOU")) else "a"
    return f"{article} {title} of {amount(ranking.best.value, ranking.units)}"


def _margin(ranking: Ranking, rival: Score) -> str:
    size, gap = abs(rival.value - ranking.best.value), ranking.gaps[rival.model]
    relative = ranking.lower_is_better and ranking.best.value > 0
    lead = percent(size / rival.value) if relative else number(size, 2)
    margin = f"{lead} better than {named(rival.model)}"
    if gap is None:
        return margin
    by = f"by {amount(size, ranking.units, 2)}; " if relative else ""
    return f"{margin} ({by}{interval_text(gap, 1 if ranking.lower_is_better else -1)})"
