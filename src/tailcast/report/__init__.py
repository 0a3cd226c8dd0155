"""The report: one offline HTML page, made from results alone."""

from tailcast.report.notebook import Figure, figure_names, results_html
from tailcast.report.page import write_report

__all__ = ["Figure", "figure_names", "results_html", "write_report"]
