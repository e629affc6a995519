"""`tefd demo --live`, as a command that is stopped with SIGTERM."""

import os
import subprocess
import sys
from pathlib import Path

from serving import PATIENCE, client_of, get, until

from tefd_tf.datasets import load_braatz
from tefd_tf.model import fit
from tefd_tf.settings import Settings


def test_the_live_demo_raises_an_alarm_and_stops_in_order(tmp_path):
    # It serves the model that an earlier demo left, and one of normal operation is quick to fit.
    fit(load_braatz()[0].select([0]).to_frame().drop(columns="label"), Settings(window=36)).save(
        tmp_path / "model"
    )
    (tmp_path / ".tefd-demo").touch()
    command = [sys.executable, "-m", "tefd_tf", "demo", "--live", "--out", tmp_path, "--port", "0"]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            with client_of(demo.stdout.readline().split()[-1]) as client:
                until(lambda: get(client, "/api/alarms", unit="Line A"))
                assert len(get(client, "/api/units")) == 5
            demo.terminate()
            assert demo.wait(PATIENCE) == 0
        finally:
            demo.kill()
