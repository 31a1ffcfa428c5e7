# shellcheck shell=bash
# gVisor's runsc, a static program. Debian 12's is too old, so there it comes from Debian 13, at the same mirror.
command -v apt-get >/dev/null || unavailable "runsc comes from Debian's packages"
mkdir -p "$PREFIX"/{bin,apt/lists/partial}
cd "$PREFIX/apt" || exit
apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)" -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD")
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' 'Release: bookworm' | sed -n 1p)
if [[ -n $mirror ]]; then
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
    apt+=(-o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=-)
fi
echo "setup: unpacking runsc" >&2
"${apt[@]}" update
"${apt[@]}" download runsc
dpkg --extract runsc_*.deb .
mv usr/bin/runsc "$PREFIX/bin"
rm -rf "$PREFIX/apt"
expose runsc
