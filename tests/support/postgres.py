"""A real PostgreSQL in a temporary folder."""

import glob
import itertools
import os
import shutil
import subprocess
import tempfile

from tests.support import missing, module
from tests.support.servers import free_port


class PostgresServer:
    def __init__(self, fsync=False):
        """With no *fsync*, commits still outlive a crash of the server, though not one of the machine."""
        self._fsync = fsync
        self._psycopg = module("psycopg")
        found = glob.glob("/usr/lib/postgresql/*/bin/pg_ctl") or [shutil.which("pg_ctl")]
        self._pg_ctl = max(found) or missing("PostgreSQL's pg_ctl")
        self._user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
        self._names = itertools.count()
        self.port = free_port()

    def __enter__(self):
        self._folder = tempfile.mkdtemp(prefix="memobs-postgres-")
        if self._user:
            shutil.chown(self._folder, self._user)
        self._control("initdb", "-o", "--username=memobs --auth=trust --encoding=UTF8 --no-locale --no-sync")
        with open(f"{self._folder}/data/pg_hba.conf", "w") as rules:
            rules.write("host all memobs 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n")
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop("immediate")
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self._folder} -c fsync={self._fsync}"
        self._control("start", "-w", "-l", f"{self._folder}/log", "-o", options)

    def stop(self, mode="fast"):
        self._control("stop", "-w", "-m", mode)

    def pid(self):
        with open(f"{self._folder}/data/postmaster.pid") as file:
            return int(file.readline())

    def url(self, database):
        return f"postgresql://memobs@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"test_{next(self._names)}"
        self.execute(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def execute(self, sql, url=None):
        """As the superuser."""
        with self._psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            connection.execute(sql)

    def _control(self, *arguments):
        command = [self._pg_ctl, "-D", f"{self._folder}/data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
