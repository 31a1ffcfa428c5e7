# shellcheck shell=bash
# What the benchmark installs with npm, from an index of its own. It needs the group `javascript`.
mkdir -p "$PREFIX"
PATH=$TOOLS/bin:$PATH npm pack --loglevel error --pack-destination "$PREFIX" \
    lodash@4.17.21 prettier@3.5.3 react@19.1.0 typescript@5.8.3 zod@3.24.4 >/dev/null
