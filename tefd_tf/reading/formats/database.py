"""The result of a SQL query. No message or name shows the URL, which may hold a password."""

from pathlib import Path

import pandas as pd

from tefd_tf.errors import InputError
from tefd_tf.reading.formats.table import FrameTable


def query_table(address: str, query: str | None) -> FrameTable:
    """Runs the query once, and commits nothing."""
    if not query:
        raise InputError("A database needs --query, such as 'SELECT * FROM history'.")
    try:
        import sqlalchemy
    except ImportError:
        raise InputError(
            'Reading a database needs the `sql` extra: `pip install ".[sql]"` in a clone.'
        ) from None
    try:
        url = sqlalchemy.make_url(address)
    except sqlalchemy.exc.ArgumentError, ValueError:
        url = None
    # After a second @, part of the password would pass for the host, which errors repeat.
    if url is None or (url.host and "@" in address.partition(url.host)[2] + url.host):
        raise InputError(
            "Expected a URL such as postgresql://user:password@host/database, with %40 for an @."
        )
    name = f"the {url.get_backend_name()} query"
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise InputError(f"No such SQLite file: {url.database}")  # connecting would create it
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(query)
            frame = pd.DataFrame.from_records(
                result.all(), columns=[*result.keys()], coerce_float=True
            )
        return FrameTable(frame, name)
    except (sqlalchemy.exc.SQLAlchemyError, ImportError) as error:
        cause = " ".join(str(getattr(error, "orig", None) or error).split())
    hidden = [v for key, each in url.normalized_query.items() for v in each if key != "host"]
    for secret in filter(None, [url.password, *hidden]):
        cause = cause.replace(secret, "***")
    raise InputError(f"Cannot run {name}: {cause}")  # out here, so that no traceback leads back
