# shellcheck shell=bash
# What the benchmark measures a sandbox's start against.
from_debian bubblewrap
