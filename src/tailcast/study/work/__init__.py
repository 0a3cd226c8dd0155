"""The pass over the forecasts: on threads or a cluster, and never twice."""
