# shellcheck shell=bash
# A one-node cluster, gVisor, and the linters for deploy/.
from_debian jq nftables socat systemd
from_conda 'kubernetes-server=1.34' 'kubernetes-node=1.34' 'kubernetes-client=1.34' \
    'kubernetes-helm=4.2' 'etcd=3.4' 'actionlint=1.7' 'docker-compose=5.5'

# Unpacked and not installed: installing would start a daemon.
command -v apt-get >/dev/null || unavailable "containerd and runc come from Debian's packages"
mkdir "$PREFIX/debian"
cd "$PREFIX/debian" || exit
((EUID != 0)) || apt-get -qq -o DPkg::Lock::Timeout=300 update
apt-get -qq -o APT::Sandbox::User="$(id -un)" download \
    busybox-static containerd containernetworking-plugins runc
for package in ./*.deb; do
    dpkg --extract "$package" .
    rm "$package"
done
for program in busybox containerd containerd-shim-runc-v2 ctr runc; do
    ln -s "$(find "$PWD" -type f -path '*bin/*' -name "$program" -print -quit)" "$PREFIX/bin/$program"
done
ln -s ../debian/usr/lib/cni/ptp "$PREFIX/bin/ptp"

expose actionlint busybox containerd containerd-shim-runc-v2 ctr docker-compose \
    etcd helm kube-apiserver kube-controller-manager kube-proxy kube-scheduler kubectl kubelet ptp runc
