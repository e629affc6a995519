"""Scores data of any size a piece at a time, in this process or on a Dask cluster."""

from tefd_tf.fleet.cluster import Cluster, open_cluster
from tefd_tf.fleet.scheduling import diagnose_in_pieces

__all__ = ["Cluster", "diagnose_in_pieces", "open_cluster"]
