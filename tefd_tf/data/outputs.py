"""The names and codes of what a network gives, for those who read them without Keras."""

PUBLIC_OUTPUTS = ("probabilities", "score", "state", "fault", "suspect")
# What following a unit takes besides: its baseline, its lost tags and its notices.
UNIT_OUTPUTS = ("leading", "coarser", "beyond", "discarded")
BASELINE_OUTPUTS = ("errors", "weights")

# The three residuals of each tag, in the order of the `errors` axis.
ERROR_KINDS = ("level", "relation", "forecast")
# How a tag is logged more coarsely than in training, in `coarser`. Zero says that it is not.
ROUNDED, HELD, AVERAGED = 1, 2, 3
