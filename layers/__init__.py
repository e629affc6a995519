"""`from layers import PriorAttention` in a clone: the public face of `tefd_tf.layers`."""

from tefd_tf.layers import EachWindow, GlobalBranch, OutlierMask, PredictedMask, PriorAttention

__all__ = ["EachWindow", "GlobalBranch", "OutlierMask", "PredictedMask", "PriorAttention"]
