from .geometry import great_circle_km as great_circle_km
from .measures.cones import ensemble_cone as ensemble_cone
from .reading.atcf import read_deck as read_deck
from .reading.best_tracks import read_best_tracks as read_best_tracks
from .run import rescore as rescore
from .run import verify as verify
