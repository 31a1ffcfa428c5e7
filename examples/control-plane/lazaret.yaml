version: 1
vault:
  token: file:vault.token            # the address is VAULT_ADDR
secrets:
  GITHUB_TOKEN:
    from: vault:secret/customers/${customer}/github#token
    to: [api.github.com, github.com]
tasks:
  fix:
    params: {customer: "[a-z0-9-]+", repo: "[\\w.-]+/[\\w.-]+"}
    presets: ["github:${repo}"]
    push: {branches: ["agent/**"]}
    shared_limits: [{by: customer, rate: 600/min, upload: 1GiB, per: 1d}]
admin:
  principals:
    scheduler: {token: "file:scheduler.token", may: [read, create, revoke, approve], tasks: [fix]}
tests:
  - params: {customer: acme, repo: acme/app}
    request: POST https://api.github.com/repos/acme/app/pulls
    expect: allow
  - params: {customer: acme, repo: acme/app}
    request: POST https://api.github.com/repos/globex/app/pulls
    expect: deny
