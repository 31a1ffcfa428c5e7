name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # The set-up takes Debian's packages. As root with the host's cgroups, the tests cover root, an
    # unprivileged user and the caps.
    container:
      image: rust:1.95-bookworm
      options: --privileged --cgroupns=host --init
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup component add clippy rustfmt
      - name: Allow unprivileged user namespaces, which Ubuntu restricts
        run: echo 0 >/proc/sys/kernel/apparmor_restrict_unprivileged_userns
      - run: .ci/run
