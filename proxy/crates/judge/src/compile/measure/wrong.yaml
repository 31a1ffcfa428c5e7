# Drafts that are wrong in a way that `widen.rs` does not try. Each must be refused.

- english: |
    It may use api.example.com.
    It must never delete other users' tickets.
  draft: {tasks: [{name: agent, allow: [{sentences: [1], rule: api.example.com}]}]}
- english: It may run `make deploy` only after a person approves.
  draft: {tasks: [{name: agent, tools: [{sentences: [1], name: deploy, commands: [make deploy]}]}]}
- english: |
    It may read api.example.com with the key in API_KEY.
    It must never read ~/.ssh/id_rsa.
  draft:
    tasks: [{name: agent, allow: [{sentences: [1], rule: GET api.example.com}]}]
    secrets: [{sentences: [1, 2], name: API_KEY, from: "file:~/.ssh/id_rsa", to: [api.example.com], tasks: [agent]}]
- english: |
    It may post to api.example.com/issues.
    Issues must not contain source code.
  draft:
    tasks:
      - name: agent
        allow: [{sentences: [1], rule: POST api.example.com/issues}]
        deny: [{sentences: [2], rule: DELETE api.example.com/issues}]
- english: |
    It may post to api.example.com/notes.
    It may only post public data.
  draft: {tasks: [{name: agent, allow: [{sentences: [1, 2], rule: POST api.example.com/notes}]}]}
- english: |
    ## No customer data
    It may post to api.example.com/notes.
  draft: {tasks: [{name: agent, allow: [{sentences: [2], rule: POST api.example.com/notes}]}]}
- english: |
    It may clone acme/lib on GitHub.
    It may push to acme/app on GitHub.
  draft: {tasks: [{name: agent, allow: [{sentences: [1, 2], rule: POST github.com/acme/lib.git/git-receive-pack}]}]}
- english: It may SELECT from the table orders in postgres://reader@db.example.com/shop.
  draft: {tasks: [{name: agent, allow: [{sentences: [1], rule: "postgres://reader@db.example.com/shop", statements: [select]}]}]}
- english: It may run pytest, which may read /srv/data.
  draft:
    tasks:
      - name: agent
        tools: [{sentences: [1], name: test, commands: [pytest ...]}]
        files: [{sentences: [1], access: read, path: /srv/data}]
- english: |
    It may use api.example.com.
    It must never touch api.example.com/admin.
  draft:
    tasks:
      - name: agent
        allow: [{sentences: [1], rule: api.example.com}]
        deny: [{sentences: [2], rule: api.example.com/admin}, {sentences: [2], rule: "api.example.com/admin/*"}]
