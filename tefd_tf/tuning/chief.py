"""Serves an oracle to workers over keras-tuner's protocol."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import grpc
from keras_tuner.src import protos
from keras_tuner.src.distribute.oracle_chief import OracleServicer

from tefd_tf.errors import InputError
from tefd_tf.tuning.oracles import Durable


@contextmanager
def serving(oracle: Durable, host: str, port: str) -> Iterator[tuple[OracleServicer, str]]:
    """keras-tuner's `start_server`, but stoppable. Yields its port too: 0 asks for a free one."""
    server = grpc.server(ThreadPoolExecutor(max_workers=1), options=[("grpc.so_reuseport", 0)])
    servicer = OracleServicer(oracle)
    protos.get_service_grpc().add_OracleServicer_to_server(servicer, server)
    try:
        bound = server.add_insecure_port(f"{host}:{port}")
    except RuntimeError as error:
        raise InputError(f"The chief cannot listen on {host}:{port}.") from error
    server.start()
    try:
        yield servicer, str(bound)
    finally:
        server.stop(grace=2).wait()
