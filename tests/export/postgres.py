"""A PostgreSQL server of the tests' own, on the loopback address."""

import atexit
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import psycopg
import pytest


@cache
def connection():
    """Starts the server when first asked, and stops it when Python ends."""
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not programs:
        pytest.skip("PostgreSQL is not installed; Debian's package is postgresql")
    # It refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    folder, password = Path(tempfile.mkdtemp()), secrets.token_hex()
    atexit.register(shutil.rmtree, folder)
    (folder / "password").write_text(password)
    if user:
        shutil.chown(folder, user)
        shutil.chown(folder / "password", user)

    def run(program, *arguments):
        command = [programs[-1] / program, "-D", folder / "data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    access = ["--username=tests", "--pwfile=password", "--auth=scram-sha-256"]
    run("initdb", *access, "--encoding=UTF8", "--locale=C", "--no-sync")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off"
    run("pg_ctl", "-o", options, "-l", "log", "--wait", "start")
    atexit.register(run, "pg_ctl", "-m", "immediate", "stop")
    database = psycopg.connect(
        host="127.0.0.1",
        port=port,
        user="tests",
        password=password,
        dbname="postgres",
        autocommit=True,
    )
    atexit.register(database.close)
    # No answer may depend on these.
    database.execute("SET TimeZone = 'Asia/Kolkata'; SET DateStyle = 'German'")
    database.execute("SET IntervalStyle = 'iso_8601'")
    # As the manual advises: compiling a large expression takes minutes.
    database.execute("SET jit = off")
    return database
