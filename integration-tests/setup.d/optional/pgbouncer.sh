# shellcheck shell=bash
# What the benchmark of PostgreSQL measures Lazaret against.
from_debian pgbouncer
