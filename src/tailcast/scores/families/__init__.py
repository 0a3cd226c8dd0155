"""The built-in metrics, each as a statistic and a function of its sums."""
