"""Custom Keras layers, one per file. Importing this package registers the papers' for loading."""

from tefd_tf.layers.each_window import EachWindow
from tefd_tf.layers.global_branch import GlobalBranch
from tefd_tf.layers.outlier_mask import OutlierMask
from tefd_tf.layers.predicted_mask import PredictedMask
from tefd_tf.layers.prior_attention import PriorAttention
from tefd_tf.layers.residual_image import ResidualImage
from tefd_tf.layers.span_evidence import SpanEvidence

__all__ = [
    "EachWindow",
    "GlobalBranch",
    "OutlierMask",
    "PredictedMask",
    "PriorAttention",
    "ResidualImage",
    "SpanEvidence",
]
