# shellcheck shell=bash
# What .ci/run needs beside Rust's own linters.
from_debian shellcheck
from_conda ruff=0.16.9 mypy=2.3.0 cargo-deny=0.19
expose ruff mypy cargo-deny
