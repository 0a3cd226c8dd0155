from .forecasting import forecast as forecast
from .loading import load as load
from .training.run import train as train
