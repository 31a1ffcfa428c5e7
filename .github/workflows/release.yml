name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  # A job of its own, so that the benchmark's tools never run where the released binary is built.
  profile:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Allow unprivileged user namespaces, which Ubuntu restricts
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: deploy/build profile
      - uses: actions/upload-artifact@v4
        with:
          name: profile-${{ matrix.arch }}
          path: target/lazaret.profdata

  build:
    needs: profile
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: profile-${{ matrix.arch }}
          path: target
      - name: Build the static binary
        run: |
          rustup toolchain install 1.95 --profile minimal && rustup default 1.95
          deploy/build binary
          cp target/lazaret .
      - name: Build the image around it
        run: |
          mkdir -p stage/out/empty
          cp lazaret /etc/ssl/certs/ca-certificates.crt stage/out/
          docker build --file deploy/Dockerfile --build-context build=stage --tag "lazaret:$ARCH" .
      - name: Check that both run, and that the tag is their version
        run: |
          test "$(./lazaret --version)" = "lazaret ${GITHUB_REF_NAME#v}"
          docker run --rm --network none "lazaret:$ARCH" ca init
      - name: Pack
        run: |
          deploy/package.py lazaret dist --maintainer "$GITHUB_REPOSITORY_OWNER"
          docker save "lazaret:$ARCH" | gzip >"dist/lazaret-$GITHUB_REF_NAME-image-$ARCH.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.arch }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          pattern: dist-*
          merge-multiple: true
      - name: Add the chart and the checksums
        run: |
          helm package deploy/helm/lazaret --destination dist \
            --version "${GITHUB_REF_NAME#v}" --app-version "${GITHUB_REF_NAME#v}"
          cd dist
          sha256sum -- *gz *.deb *.whl >SHA256SUMS
      - name: Push the image, if the repository names a place for it
        if: vars.IMAGE != ''
        env:
          IMAGE: ${{ vars.IMAGE }}
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          tag=$IMAGE:${GITHUB_REF_NAME#v}
          docker login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          for arch in amd64 arm64; do
            docker load --input "dist/lazaret-$GITHUB_REF_NAME-image-$arch.tar.gz"
            docker tag "lazaret:$arch" "$tag-$arch"
            docker push "$tag-$arch"
          done
          docker buildx imagetools create --tag "$tag" "$tag-amd64" "$tag-arm64"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*
