# shellcheck shell=bash
# A small Debian with systemd and cgroup v2, and qemu to run it. The packages are only unpacked, since qemu's
# conflict with what some machines have installed.
[[ $(uname -m) == x86_64 ]] || unavailable "the guest is for x86-64"
from_debian cpio

# Prints the packages that `apt-get install` would bring in for these arguments.
needed() {
    apt-get --simulate --no-install-recommends install "$@" | awk '$1 == "Inst" { print $2 }'
}

unpack() {
    local folder=$1 downloads package
    shift
    downloads=$(mktemp -d)
    (cd "$downloads" && apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@")
    for package in "$downloads"/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar --extract --keep-directory-symlink --directory "$folder"
    done
    rm -r "$downloads"
}

echo "setup: unpacking qemu and a guest" >&2
mkdir -p "$PREFIX"/{bin,qemu,kernel,root/usr/{bin,sbin,lib,lib64}}
mapfile -t packages < <(needed qemu-system-x86)
unpack "$PREFIX/qemu" qemu-system-x86 qemu-system-common qemu-system-data seabios "${packages[@]}"

unpack "$PREFIX/kernel" "$(apt-cache depends linux-image-cloud-amd64 | awk '$1 == "Depends:" { print $2; exit }')"
mv "$PREFIX"/kernel/boot/vmlinuz-* "$PREFIX/vmlinuz"
find "$PREFIX/kernel" -name 'veth.ko*' -exec mv -t "$PREFIX/root" {} +

for folder in bin sbin lib lib64; do
    ln -s "usr/$folder" "$PREFIX/root/$folder"
done
mapfile -t packages < <(needed -o Dir::State::status=/dev/null \
    systemd dbus-daemon dbus-user-session coreutils dash findutils grep libgcc-s1 mount python3-minimal util-linux \
    curl iproute2 kmod procps)
unpack "$PREFIX/root" "${packages[@]}"
rm -rf "$PREFIX"/root/usr/share/{doc,info,locale,man}
(cd "$PREFIX/root" && find . | cpio --quiet --create --format newc --owner 0:0) >"$PREFIX/root.cpio"
rm -rf "${PREFIX:?}"/{kernel,root}

cat >"$PREFIX/bin/boot-guest" <<END
#!/bin/sh
# Boots the guest with a cpio archive of more files, which has /init. It has no network and no disk.
cat "$PREFIX/root.cpio" "\$1" >"\$1.whole"
LD_LIBRARY_PATH="$PREFIX/qemu/usr/lib/x86_64-linux-gnu:$PREFIX/qemu/lib/x86_64-linux-gnu" \\
QEMU_MODULE_DIR="$PREFIX/qemu/usr/lib/x86_64-linux-gnu/qemu" \\
exec "$PREFIX/qemu/usr/bin/qemu-system-x86_64" -L "$PREFIX/qemu/usr/share/seabios" -L "$PREFIX/qemu/usr/share/qemu" \\
    -accel tcg -m 2048 -nodefaults -display none -serial stdio -no-reboot \\
    -kernel "$PREFIX/vmlinuz" -initrd "\$1.whole" -append "console=ttyS0 quiet panic=-1"
END
chmod +x "$PREFIX/bin/boot-guest"
expose boot-guest
