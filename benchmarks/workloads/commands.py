"""The command line, each run in a new process."""

import subprocess
import sys

from benchmarks.race import Workload
from benchmarks.workloads.reading import census_files

QUERY = "SELECT education, avg(hours) FROM t WHERE age > 30 GROUP BY education"
command = Workload("cli-sql", "A query with no schema, in a new process", census_files, rounds=3)


def running(*arguments):
    def run():
        subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
        return 1

    return run


@command.contender("colds")
def _(folder):
    return running("-m", "colds", "sql", QUERY, f"t={folder / 'clean.csv'}")


@command.contender("DuckDB")
def _(folder):
    code = "import duckdb, sys; t = duckdb.read_csv(sys.argv[1]); print(duckdb.sql(sys.argv[2]))"
    return running("-c", code, folder / "clean.csv", QUERY)
