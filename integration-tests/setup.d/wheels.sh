# shellcheck shell=bash
# What a test installs with pip, from an index of its own. It needs the group `python`.
"$TOOLS/bin/python3.13" -m pip download --quiet --only-binary :all: --dest "$PREFIX" \
    coverage==7.18.1 execnet==2.1.2 iniconfig==2.3.1 packaging==26.4 pluggy==1.7.0 pygments==2.21.1 \
    pytest==9.2.0 pytest-cov==7.1.0 pytest-xdist==3.9.0
