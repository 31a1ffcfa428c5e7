# shellcheck shell=bash
# One of the installers of Lazaret's wheel. The other, uv, comes with the python group.
from_conda pipx
# pipx installs pip before anything else.
cp -r "$("$PREFIX/bin/python" -c 'import ensurepip; print(ensurepip.__path__[0])')/_bundled" "$PREFIX/wheels"
expose pipx
