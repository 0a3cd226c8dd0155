from .notebook import Figure as Figure
from .notebook import figure_names as figure_names
from .notebook import results_html as results_html
from .page import write_report as write_report
