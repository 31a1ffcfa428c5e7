# shellcheck shell=bash
# A real PostgreSQL, and the drivers that people use with it. Needs the javascript group.
from_debian libpostgresql-jdbc-java
from_conda postgresql=18.6 python=3.13.16 pip
from_pypi asyncpg==0.32.0 psycopg==3.3.11 psycopg-binary==3.3.11
from_npm pg@8.23.1
ln -s python "$PREFIX/bin/python-postgres"
expose initdb pg_dump pgbench postgres psql python-postgres
