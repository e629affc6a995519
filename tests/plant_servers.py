"""A plant's own systems, on loopback ports: each can be stopped, and started again."""

import asyncio
import getpass
import os
import shutil
import socket
import subprocess
import threading
from datetime import UTC, datetime
from pathlib import Path

import pytest
from asyncua import Server, ua
from serving import PATIENCE, free_port, until

USER, PASSWORD = "plant", "tr0ub4dor"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Restartable:
    def __init__(self):
        self.port = free_port()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()


class Mosquitto(Restartable):
    def __init__(self, folder):
        super().__init__()
        self._program = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
        if not self._program:
            pytest.skip("mosquitto is not installed")
        passwords, self._settings = folder / "passwords", folder / "mosquitto.conf"
        subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, USER, PASSWORD], check=True)
        self._settings.write_text(
            f"listener {self.port} 127.0.0.1\nuser {getpass.getuser()}\nlog_dest none\n"
            f"password_file {passwords}\npersistence true\npersistence_location {folder}/\n"
        )

    def start(self):
        self._process = subprocess.Popen([self._program, "-c", self._settings])
        until(lambda: listens(self.port))

    def stop(self):
        self._process.terminate()
        self._process.wait(PATIENCE)


class PostgreSql(Restartable):
    """`folder` must be one that any user can reach, since the server refuses to run as root."""

    def __init__(self, folder):
        super().__init__()
        found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
        if not any(found):
            pytest.skip("PostgreSQL is not installed")
        self._programs, self._folder = Path(next(filter(None, found))).resolve().parent, folder
        self._user = "nobody" if os.geteuid() == 0 else None
        (folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "-U", USER, "-A", "scram-sha-256", "--pwfile", "password", "--no-sync")

    def start(self):
        listen = f"-h 127.0.0.1 -p {self.port} -k '' -F"
        self._run("pg_ctl", "start", "-w", "-t", str(PATIENCE), "-l", "log", "-o", listen)

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "fast", check=False)

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, "-D", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=check, capture_output=True)


class OpcUa(Restartable):
    """An object for each unit, with a variable for each tag. `rows` are their first readings."""

    def __init__(self, rows, tags):
        super().__init__()
        self._latest, self._tags = {row["unit"]: row for row in rows}, tags

    def start(self):
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self._call(self._start())

    def stop(self):
        if self._loop.is_running():
            self._call(self._server.stop())
            self._loop.call_soon_threadsafe(self._loop.stop)
            until(lambda: not self._loop.is_running())
            self._loop.close()

    def write(self, rows):
        """A reading of None is written as 0, under an Uncertain status."""
        self._call(self._write(rows))

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE)

    async def _start(self):
        self._server, self._nodes = Server(), {}
        await self._server.init()
        self._server.set_endpoint(f"opc.tcp://127.0.0.1:{self.port}/plant")
        self._server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        space = await self._server.register_namespace("urn:plant")
        site = await self._server.nodes.objects.add_folder(space, "Site")
        for unit in self._latest:
            parent = await site.add_object(space, unit)
            for tag in (*self._tags, "unrelated"):
                self._nodes[unit, tag] = await parent.add_variable(space, tag, 0.0)
        await self._write(list(self._latest.values()))
        await self._server.start()

    async def _write(self, rows):
        for row in rows:
            self._latest[row["unit"]] = row
            stamp = datetime.fromtimestamp(row["time"], UTC)
            for tag in self._tags:
                node, good = self._nodes[row["unit"], tag], row[tag] is not None
                status = ua.StatusCode(ua.StatusCodes.Good if good else ua.StatusCodes.Uncertain)
                value = ua.Variant(row[tag] if good else 0.0, ua.VariantType.Double)
                await node.write_attribute(
                    ua.AttributeIds.Value, ua.DataValue(value, status, stamp)
                )
