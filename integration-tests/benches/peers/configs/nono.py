"""Starts nono's proxy with one route, and prints the variables of its sandbox."""

import json
import signal

from nono_py import ProxyConfig, RouteConfig, start_proxy

host, _, port = "{listen}".partition(":")
route = RouteConfig(
    prefix="api",
    upstream="https://{host}",
    credential_key="env://KEY",
    credential_format="Bearer {}",
    env_var="KEY",
    endpoint_rules=[("GET", "/bytes/*")],
    tls_ca="{roots}",
)
proxy = start_proxy(
    ProxyConfig(
        allowed_hosts=["{host}"], routes=[route], bind_addr=host, bind_port=int(port), intercept_ca_dir="{folder}"
    )
)
print("listening on", json.dumps(proxy.env_vars() | proxy.credential_env_vars()), flush=True)
signal.pause()
