"""Queries, on SQLite and on a PostgreSQL server that the tests start on the loopback interface."""

import os
import shutil
import socket
import subprocess
import tempfile
import traceback
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from typer.testing import CliRunner

from tefd_tf import InputError, read_table
from tefd_tf.cli import app
from tefd_tf.reading import read_large
from tests.plant_tables import plant, read, sensors_of

sqlalchemy = pytest.importorskip("sqlalchemy")

TABLE = plant()
PASSWORD = "tr0ub4dor"
QUERY = "SELECT * FROM history WHERE label LIKE '%' AND ':noon' <> '' ORDER BY time"


@pytest.fixture(scope="module")
def postgresql():
    pytest.importorskip("psycopg")
    found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    if not any(found):
        pytest.skip("PostgreSQL is not installed")
    programs = Path(next(filter(None, found))).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, capture_output=True)

        run("initdb", "-U", "plant", "-A", "scram-sha-256", "--pwfile", "password", "--no-sync")
        listen = f"-h 127.0.0.1 -p {port} -k ''"
        run("pg_ctl", "start", "-w", "-l", "log", "-o", listen)
        try:
            yield f"postgresql://plant:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    on_disk = f"sqlite:///{tmp_path}/plant.db"
    url = on_disk if request.param == "sqlite" else request.getfixturevalue("postgresql")
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    kinds = {"pressure": sqlalchemy.Numeric(8, 1)}
    TABLE.to_sql("history", engine, if_exists="replace", index=False, dtype=kinds)
    return url


def test_a_query_reads_as_the_table(url):
    pd.testing.assert_frame_equal(read_table(url, query=QUERY), read_table(TABLE))
    large = read_large(read(TABLE).schema, url, query=QUERY)
    assert_array_equal(large.runs.values, sensors_of(TABLE))


def test_nothing_is_committed(url):
    with pytest.raises(InputError, match="Cannot run"):
        read(url, query="DELETE FROM history")
    assert len(read_table(url, query=QUERY)) == 60


def test_neither_the_output_nor_the_schema_has_the_url_or_the_query(url):
    result = CliRunner().invoke(app, ["inspect", url, "--query", QUERY])
    assert result.exit_code == 0 and "Rows: 60" in result.output
    shown = result.output + str(read(url, query=QUERY).schema.to_dict())
    assert PASSWORD not in shown and "SELECT" not in shown


@pytest.mark.parametrize(
    ("spoil", "query", "cause"),
    [
        (lambda url: url.replace(PASSWORD, PASSWORD + "x"), QUERY, "authentication failed"),
        (lambda url: url.replace(PASSWORD, "a@" + PASSWORD), QUERY, "%40"),
        (lambda url: url.replace("postgresql", "nosuchdb"), QUERY, "nosuchdb"),
        (lambda url: url.split("@")[0], QUERY, "Expected a URL"),
        (Path, QUERY, "Expected a URL"),
        (str, f"SELECT {PASSWORD}", "does not exist"),
        (str, None, "query="),
    ],
)
def test_no_error_shows_the_password(postgresql, spoil, query, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read(spoil(postgresql), query=query)
    assert PASSWORD not in "".join(traceback.format_exception(refusal.value))


def test_a_missing_sqlite_file_is_not_created_and_an_output_never_replaces_one(tmp_path):
    path = tmp_path / "plant.csv"
    with pytest.raises(InputError, match="No such SQLite file"):
        read(f"sqlite:///{path}", query=QUERY)
    assert not path.exists()
    command = ["diagnose", "model", f"sqlite:///{path}", "--query", QUERY, "--out", str(path)]
    assert "would change the input" in CliRunner().invoke(app, command).output


def test_a_report_of_a_query_has_no_password(postgresql, model_folder, test_runs, tmp_path):
    engine = sqlalchemy.create_engine(postgresql, poolclass=sqlalchemy.NullPool)
    test_runs.select([2]).to_frame().to_sql("rows", engine, index=False)
    outputs = ["--out", tmp_path / "states.csv", "--report", tmp_path / "report.html"]
    command = [
        "diagnose",
        model_folder,
        postgresql.rsplit("/", 1)[0] + "?dbname=postgres",
        *outputs,
    ]
    result = CliRunner().invoke(app, [*map(str, command), "--query", "SELECT * FROM rows"])
    assert "Wrote 240 rows" in result.output
    assert PASSWORD not in result.output + (tmp_path / "report.html").read_text("utf-8")
