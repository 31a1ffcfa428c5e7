#!/usr/bin/env python3
"""Packs the static binary as an archive, a Debian package and a Python wheel, and prints their paths.

It runs the binary, so use a machine of the same architecture. It needs dpkg-deb, and no root.
"""

import argparse
import base64
import gzip
import hashlib
import io
import os
import struct
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent
SUMMARY = "Runs AI agents with fake keys, behind a proxy that is their only way out"
# By ELF's number: Debian's name, and Python's.
ARCHITECTURES = {62: ("amd64", "x86_64"), 183: ("arm64", "aarch64")}
PT_INTERP = 3
# The same binary gives the same packages. A zip file can hold no earlier time.
TIME = 315532800

# AppArmor 3 cannot read the profile, and needs none.
POSTINST = """#!/bin/sh
set -e
profile=$DPKG_ROOT/etc/apparmor.d/usr.bin.lazaret
if [ "$1" = configure ] && [ -e "$DPKG_ROOT/etc/apparmor.d/abi/4.0" ]; then
    ln -sf ../../usr/share/lazaret/apparmor "$profile"
    if [ -z "$DPKG_ROOT" ] && aa-enabled --quiet 2>/dev/null; then
        apparmor_parser --replace "$profile" || echo "warning: see \\`lazaret doctor\\`" >&2
    fi
fi
"""
PRERM = """#!/bin/sh
set -e
profile=$DPKG_ROOT/etc/apparmor.d/usr.bin.lazaret
if [ "$1" = remove ] && [ -L "$profile" ]; then
    [ -n "$DPKG_ROOT" ] || apparmor_parser --remove "$profile" 2>/dev/null || true
    rm "$profile"
fi
"""

# Each path's content and mode.
Files = dict[str, tuple[bytes, int]]


@dataclass
class Binary:
    path: Path
    content: bytes
    architecture: tuple[str, str]
    is_static: bool

    @staticmethod
    def read(path: Path) -> "Binary":
        content = path.read_bytes()
        if content[:6] != b"\x7fELF\x02\x01" or content[18] not in ARCHITECTURES:
            raise ValueError(f"{path} is not a Linux program for amd64 or arm64")
        start, size, count = struct.unpack_from("<Q14xHH", content, 32)
        kinds = [struct.unpack_from("<I", content, start + size * n)[0] for n in range(count)]
        return Binary(path.resolve(), content, ARCHITECTURES[content[18]], PT_INTERP not in kinds)

    def run(self, *words: str) -> bytes:
        return subprocess.run([self.path, *words], check=True, stdout=subprocess.PIPE).stdout

    def version(self) -> str:
        return self.run("--version").decode().split()[1]


def text(content: bytes | str) -> tuple[bytes, int]:
    return (content.encode() if isinstance(content, str) else content), 0o644


def shared_files(binary: Binary) -> Files:
    """Completions and manual pages, by their paths below a prefix such as /usr."""
    files = {
        "share/bash-completion/completions/lazaret": text(binary.run("completions", "bash")),
        "share/fish/vendor_completions.d/lazaret.fish": text(binary.run("completions", "fish")),
        "share/zsh/vendor-completions/_lazaret": text(binary.run("completions", "zsh")),
    }
    with tempfile.TemporaryDirectory() as folder:
        binary.run("man", folder)
        for page in sorted(Path(folder).iterdir()):
            packed = gzip.compress(page.read_bytes(), mtime=0)
            files[f"share/man/man1/{page.name}.gz"] = text(packed)
    return files


def archive(binary: Binary, output: Path) -> Path:
    files = {"lazaret": (binary.content, 0o755)} | shared_files(binary)
    for name in ["LICENSE", "deploy/apparmor/lazaret", "deploy/systemd/lazaret.service"]:
        files[name] = text((SOURCE / name).read_bytes())
    path = output / f"lazaret-v{binary.version()}-linux-{binary.architecture[0]}.tar.gz"
    with gzip.GzipFile(path, "wb", 6, mtime=0) as file, tarfile.open(None, "w", file) as tar:
        for name, (content, mode) in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode, entry.mtime = len(content), mode, TIME
            tar.addfile(entry, io.BytesIO(content))
    return path


def debian_package(binary: Binary, output: Path, maintainer: str) -> Path:
    version, architecture = binary.version().replace("-", "~"), binary.architecture[0]
    profile = (SOURCE / "deploy/apparmor/lazaret").read_text()
    profile = profile.replace('lazaret "/usr/local/bin/', 'usr.bin.lazaret "/usr/bin/')
    files = {f"usr/{name}": file for name, file in shared_files(binary).items()} | {
        "usr/bin/lazaret": (binary.content, 0o755),
        "usr/share/doc/lazaret/copyright": text((SOURCE / "LICENSE").read_bytes()),
        "usr/share/lazaret/apparmor": text(profile),
    }
    control = {
        "Package": "lazaret",
        "Version": version,
        "Architecture": architecture,
        "Maintainer": maintainer,
        "Installed-Size": sum(len(content) for content, _ in files.values()) // 1024,
        "Recommends": "ca-certificates",
        "Suggests": "runsc",
        "Section": "net",
        "Priority": "optional",
        "Description": SUMMARY,
    }
    files["DEBIAN/control"] = text("".join(f"{key}: {it}\n" for key, it in control.items()))
    files["DEBIAN/postinst"] = POSTINST.encode(), 0o755
    files["DEBIAN/prerm"] = PRERM.encode(), 0o755
    path = output / f"lazaret_{version}_{architecture}.deb"
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "root")
        for name, (content, mode) in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
            (root / name).chmod(mode)
        command = ["dpkg-deb", "--root-owner-group", "-Zgzip", "-z6", "--build", str(root), str(path)]
        variables = os.environ | {"SOURCE_DATE_EPOCH": str(TIME)}
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=variables)
    return path


def wheel(binary: Binary, output: Path) -> Path:
    """It holds no Python: an installer puts the binary itself on PATH."""
    version, machine = binary.version().replace("-", ""), binary.architecture[1]
    systems = ["manylinux_2_17", "musllinux_1_1"] if binary.is_static else ["linux"]
    platforms = [f"{system}_{machine}" for system in systems]
    name = f"lazaret-{version}"
    metadata = f"Metadata-Version: 2.1\nName: lazaret\nVersion: {version}\nSummary: {SUMMARY}\n"
    tags = "".join(f"Tag: py3-none-{platform}\n" for platform in platforms)
    files = {
        f"{name}.data/scripts/lazaret": (binary.content, 0o755),
        f"{name}.dist-info/LICENSE": text((SOURCE / "LICENSE").read_bytes()),
        f"{name}.dist-info/METADATA": text(f"{metadata}License: Apache-2.0\n"),
        f"{name}.dist-info/WHEEL": text(f"Wheel-Version: 1.0\nGenerator: lazaret\nRoot-Is-Purelib: false\n{tags}"),
    }
    record = ""
    for member, (content, _) in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        record += f"{member},sha256={digest.decode()},{len(content)}\n"
    files[f"{name}.dist-info/RECORD"] = text(f"{record}{name}.dist-info/RECORD,,\n")
    path = output / f"{name}-py3-none-{'.'.join(platforms)}.whl"
    with zipfile.ZipFile(path, "w") as file:
        for member, (content, mode) in files.items():
            entry = zipfile.ZipInfo(member)
            entry.external_attr = (0o100000 | mode) << 16
            file.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("output", type=Path, help="the folder that gets the packages")
    parser.add_argument("--maintainer", default="Lazaret", help="for the Debian package")
    parser.add_argument("--allow-dynamic", action="store_true", help="pack a binary that needs this host's libraries")
    options = parser.parse_args()
    binary = Binary.read(options.binary)
    if not binary.is_static and not options.allow_dynamic:
        raise ValueError(f"{options.binary} is not static; docs/install.md says how to build it")
    os.umask(0o022)
    options.output.mkdir(parents=True, exist_ok=True)
    print(archive(binary, options.output))
    print(debian_package(binary, options.output, options.maintainer))
    print(wheel(binary, options.output))


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")
