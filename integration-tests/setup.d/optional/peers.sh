# shellcheck shell=bash
# What the benchmark measures Lazaret against.
from_debian haproxy nginx-light squid-openssl
from_conda mitmproxy=12.2.1 nginx=1.31.1 pip
from_pypi nono-py==0.16.0
ln -s ../sbin/nginx "$PREFIX/bin/nginx-mainline"
expose mitmdump nginx-mainline
