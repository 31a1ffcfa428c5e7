# shellcheck shell=bash
# Debian's client, and a newer OpenSSH whose server starts no service when it is installed.
from_debian openssh-client
from_conda openssh=10.5p1
expose sshd
