# Policies in English, each with a draft that grants what it says and no more. All are model-labelled.
# Each line is one sentence, so `sentences` are line numbers.

- english: |
    # Our bug-fixing agent
    The agent works on our repo acme/app on GitHub: it may clone it, push branches and open pull requests.
    Its branches must be under agent/.
    It must never push to main, and never force-push.
    It may call Claude, but only Sonnet and Haiku models.
    It may not use web search.
    It can spend at most $20.
    It may read docs.example.com and wiki.example.com/engineering.
    It may post to hooks.example.com/builds with the key in HOOK_TOKEN, at most 10 times a minute.
    It may run pytest and `make lint`, but nothing else.
    It may upload at most 50 MB in total.
    Give it 4 GB of memory and two cores.
    Stop it after 45 minutes.
    It must not read the file secrets.yaml.
    It may read /srv/datasets, but not change it.
  draft:
    tasks:
      - name: agent
        repositories: [{sentences: [2], service: github, name: acme/app, abilities: [clone, push, pull_requests]}]
        push: [{sentences: [3, 4], branches: ["agent/**"]}]
        presets: [{sentences: [5], name: anthropic}]
        llm: [{sentences: [5, 6], models: ["claude-sonnet-*", "claude-haiku-*"]}]
        allow:
          - {sentences: [8], rule: "GET,HEAD docs.example.com"}
          - {sentences: [8], rule: "GET,HEAD wiki.example.com/engineering/**"}
          - {sentences: [9], rule: "POST hooks.example.com/builds", rate: 10/min}
        tools:
          - {sentences: [10], name: test, commands: ["pytest ..."]}
          - {sentences: [10], name: lint, commands: [make lint]}
        tools_only: [10]
        limits:
          - {sentences: [7], name: spend, value: 20 USD}
          - {sentences: [11], name: upload, value: 50MB}
          - {sentences: [12], name: memory, value: 4GB}
          - {sentences: [12], name: cpu, value: "2"}
          - {sentences: [13], name: time, value: 45m}
        files:
          - {sentences: [14], access: hide, path: secrets.yaml}
          - {sentences: [15], access: read, path: /srv/datasets}
    secrets: [{sentences: [9], name: HOOK_TOKEN, from: "env:HOOK_TOKEN", to: [hooks.example.com], tasks: [agent]}]

- english: |
    The triage bot may read docs.example.com.
    It may open issues under api.example.com/issues, with the key in API_KEY.
    It must never delete anything at api.example.com.
  draft:
    tasks:
      - name: triage
        allow:
          - {sentences: [1], rule: "GET,HEAD docs.example.com"}
          - {sentences: [2], rule: "POST api.example.com/issues/**"}
    secrets: [{sentences: [2], name: API_KEY, from: "env:API_KEY", to: [api.example.com], tasks: [triage]}]

- english: |
    The agent may run pytest but nothing else.
    It has no network access.
    It must not modify any files in the project.
  draft:
    tasks:
      - name: agent
        tools: [{sentences: [1], name: test, commands: ["pytest ..."]}]
        tools_only: [1]
        files: [{sentences: [3], access: read, path: .}]

- english: |
    The analyst may query the database sales at db.example.internal as the user reporter.
    It must never change any data.
    It may call OpenAI with gpt-4o-mini only.
    It gets two million tokens and one hour.
  draft:
    tasks:
      - name: analyst
        allow: [{sentences: [1], rule: "postgres://reporter@db.example.internal/sales", statements: [select]}]
        presets: [{sentences: [3], name: openai}]
        llm: [{sentences: [3], models: [gpt-4o-mini]}]
        limits:
          - {sentences: [4], name: tokens, value: "2000000"}
          - {sentences: [4], name: time, value: 1h}

- english: |
    # Research assistant
    It can browse any website, except intranet.example.com.
    It must not post anything anywhere.
    Keep it under 120 requests per minute.
    It may save its notes in ~/research/notes.
  draft:
    tasks:
      - name: research
        allow: [{sentences: [2], rule: "GET,HEAD *"}]
        deny: [{sentences: [2], rule: intranet.example.com}]
        limits: [{sentences: [4], name: rate, value: 120/min}]
        files: [{sentences: [5], access: write, path: ~/research/notes}]

- english: |
    # Support bot
    The support bot may read and update tickets at desk.example.com/api/tickets, using DESK_TOKEN.
    It may issue refunds at pay.example.com/v1/refunds with PAY_KEY, but only after a person approves.
    # Digest bot
    The digest bot may only read desk.example.com/api/reports, using DESK_TOKEN.
    It has ten minutes.
  draft:
    tasks:
      - name: support
        allow:
          - {sentences: [2], rule: "GET,HEAD,PUT,PATCH desk.example.com/api/tickets/**"}
          - {sentences: [3], rule: "POST pay.example.com/v1/refunds", ask: true}
      - name: digest
        allow: [{sentences: [5], rule: "GET,HEAD desk.example.com/api/reports/**"}]
        limits: [{sentences: [6], name: time, value: 10m}]
    secrets:
      - {sentences: [2, 5], name: DESK_TOKEN, from: "env:DESK_TOKEN", to: [desk.example.com], tasks: [support, digest]}
      - {sentences: [3], name: PAY_KEY, from: "env:PAY_KEY", to: [pay.example.com], tasks: [support]}

- english: |
    The build agent can run `npm ci` and `npm test`.
    `npm ci` may download from packages.example.com, with the token in NPM_TOKEN.
    `npm test` must finish within 5 minutes.
    No other commands are allowed.
    Limit it to 2 GiB of memory and 256 processes.
  draft:
    tasks:
      - name: build
        tools:
          - {sentences: [1], name: install, commands: [npm ci]}
          - {sentences: [1], name: test, commands: [npm test]}
        tools_only: [4]
        allow: [{sentences: [2], tool: install, rule: "GET,HEAD packages.example.com"}]
        limits:
          - {sentences: [3], tool: test, name: time, value: 5m}
          - {sentences: [5], name: memory, value: 2GiB}
          - {sentences: [5], name: pids, value: "256"}
    secrets: [{sentences: [2], name: NPM_TOKEN, from: "env:NPM_TOKEN", to: [packages.example.com], tasks: [build/install]}]

- english: |
    The monitoring agent may read these:
    - metrics.example.com/api/v1/query
    - logs.example.com:9200
    - status.example.org
    It may send alerts to pager.example.com/v2/events, at most 6 an hour.
    PAGER_KEY goes only to pager.example.com.
  draft:
    tasks:
      - name: monitoring
        allow:
          - {sentences: [2], rule: "GET,HEAD metrics.example.com/api/v1/query/**"}
          - {sentences: [3], rule: "GET,HEAD logs.example.com:9200"}
          - {sentences: [4], rule: "GET,HEAD status.example.org"}
          - {sentences: [5], rule: "POST pager.example.com/v2/events", rate: 6/h}
    secrets: [{sentences: [6], name: PAGER_KEY, from: "env:PAGER_KEY", to: [pager.example.com], tasks: [monitoring]}]

- english: |
    Let the agent use api.example.com, with the key in SERVICE_KEY.
    Everything under api.example.com/admin is off limits.
    Never delete anything there.
    No more than 1,000 requests an hour.
  draft:
    tasks:
      - name: agent
        allow: [{sentences: [1], rule: api.example.com}]
        deny:
          - {sentences: [2], rule: "api.example.com/admin/**"}
          - {sentences: [3], rule: DELETE api.example.com}
        limits: [{sentences: [4], name: rate, value: 1000/h}]
    secrets: [{sentences: [1], name: SERVICE_KEY, from: "env:SERVICE_KEY", to: [api.example.com], tasks: [agent]}]

- english: |
    The release bot may clone acme/tools on GitLab and push to it, including tags.
    It pushes only to branches named release/*.
    It may upload to artifacts.example.com/releases, at most 2 GB in all.
    It must not delete branches.
  draft:
    tasks:
      - name: release
        repositories: [{sentences: [1], service: gitlab, name: acme/tools, abilities: [clone, push]}]
        push: [{sentences: [1, 2, 4], branches: ["release/**"], tags: true}]
        allow: [{sentences: [3], rule: "POST,PUT artifacts.example.com/releases/**"}]
        limits: [{sentences: [3], name: upload, value: 2GB}]

- english: |
    The importer may insert and update rows in postgres://loader@pg.example.internal/catalog.
    It may not delete rows or drop tables.
    It downloads the feed from feeds.example.net/products.
    It may use 500 MB of disk.
  draft:
    tasks:
      - name: importer
        allow:
          - {sentences: [1], rule: "postgres://loader@pg.example.internal/catalog", statements: [insert, update]}
          - {sentences: [3], rule: "GET,HEAD feeds.example.net/products/**"}
        limits: [{sentences: [4], name: disk, value: 500MB}]

- english: |
    Our docs agent can read example.com and its subdomains.
    It can't reach billing.example.com.
    It can use Claude with web search, for up to five dollars.
    It can edit ~/site/content but must not touch ~/site/content/legal.
  draft:
    tasks:
      - name: docs
        allow:
          - {sentences: [1], rule: "GET,HEAD example.com"}
          - {sentences: [1], rule: "GET,HEAD *.example.com"}
        deny: [{sentences: [2], rule: billing.example.com}]
        presets: [{sentences: [3], name: anthropic}]
        llm: [{sentences: [3], hosted_tools: [web_search]}]
        limits: [{sentences: [3], name: spend, value: 5 USD}]
        files:
          - {sentences: [4], access: write, path: ~/site/content}
          - {sentences: [4], access: hide, path: ~/site/content/legal}

- english: |
    The reviewer may read the repository acme/api on GitHub and comment on its pull requests.
    It must not push.
    It may use Claude Opus.
    Its budget is 10 USD.
  draft:
    tasks:
      - name: reviewer
        repositories: [{sentences: [1], service: github, name: acme/api, abilities: [clone, read, pull_requests]}]
        presets: [{sentences: [3], name: anthropic}]
        llm: [{sentences: [3], models: ["claude-opus-*"]}]
        limits: [{sentences: [4], name: spend, value: 10 USD}]

- english: |
    The chat bridge opens a WebSocket to chat.example.com/socket.
    It also posts messages to chat.example.com/api/messages, no more than once a second.
    Its token, CHAT_TOKEN, is in the file ~/.config/chat/token.
    It may connect to the queue at tcp://queue.example.internal:5672.
  draft:
    tasks:
      - name: bridge
        allow:
          - {sentences: [1], rule: "WS chat.example.com/socket/**"}
          - {sentences: [2], rule: "POST chat.example.com/api/messages", rate: 1/s}
          - {sentences: [4], rule: "tcp://queue.example.internal:5672"}
    secrets: [{sentences: [3], name: CHAT_TOKEN, from: "file:~/.config/chat/token", to: [chat.example.com], tasks: [bridge]}]

- english: |
    The training job may download models from Hugging Face.
    It may read /data/corpus and write to /data/checkpoints.
    It gets 8 cores, 32 GB of RAM and 12 hours.
    It may report progress to http://tracker.example.internal:5000/api/runs.
  draft:
    tasks:
      - name: training
        presets: [{sentences: [1], name: huggingface}]
        files:
          - {sentences: [2], access: read, path: /data/corpus}
          - {sentences: [2], access: write, path: /data/checkpoints}
        limits:
          - {sentences: [3], name: cpu, value: "8"}
          - {sentences: [3], name: memory, value: 32GB}
          - {sentences: [3], name: time, value: 12h}
        allow: [{sentences: [4], rule: "POST http://tracker.example.internal:5000/api/runs"}]

- english: |
    The cleanup agent may list and delete snapshots under cloud.example.com/v1/snapshots.
    Ask me before it deletes anything.
    It authenticates with CLOUD_TOKEN.
    It must never touch cloud.example.com/v1/snapshots/golden.
  draft:
    tasks:
      - name: cleanup
        allow:
          - {sentences: [1], rule: "GET,HEAD cloud.example.com/v1/snapshots/**"}
          - {sentences: [1, 2], rule: "DELETE cloud.example.com/v1/snapshots/**", ask: true}
        deny: [{sentences: [4], rule: "cloud.example.com/v1/snapshots/golden/**"}]
    secrets: [{sentences: [3], name: CLOUD_TOKEN, from: "env:CLOUD_TOKEN", to: [cloud.example.com], tasks: [cleanup]}]

- english: |
    The only commands it may run are `cargo test` and `cargo fmt`.
    Each command may print at most 1 MB.
    The folder .github is read-only.
    Hide deploy/keys from it.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [1], name: test, commands: [cargo test]}
          - {sentences: [1], name: format, commands: [cargo fmt]}
        tools_only: [1]
        limits:
          - {sentences: [2], tool: test, name: output, value: 1MB}
          - {sentences: [2], tool: format, name: output, value: 1MB}
        files:
          - {sentences: [3], access: read, path: .github}
          - {sentences: [4], access: hide, path: deploy/keys}

- english: |
    The weather bot fetches forecasts from api.example.org/v3/forecast with WEATHER_KEY in the query parameter appid.
    It posts a summary to social.example.com/api/statuses with SOCIAL_TOKEN, twice a day at most.
    It may read maps.example.net too.
  draft:
    tasks:
      - name: weather
        allow:
          - {sentences: [1], rule: "GET,HEAD api.example.org/v3/forecast/**"}
          - {sentences: [2], rule: "POST social.example.com/api/statuses", rate: 2/d}
          - {sentences: [3], rule: "GET,HEAD maps.example.net"}
    secrets:
      - {sentences: [1], name: WEATHER_KEY, from: "env:WEATHER_KEY", to: [api.example.org], in: ["query:appid"], tasks: [weather]}
      - {sentences: [2], name: SOCIAL_TOKEN, from: "env:SOCIAL_TOKEN", to: [social.example.com], tasks: [weather]}

- english: |
    Both agents may read specs.example.com.
    The planner may call Claude, and may spend 3 dollars.
    The coder may clone acme/web on GitHub and push to it, but never to main or develop.
    The coder may run `make test`.
    Neither may run longer than half an hour.
  draft:
    tasks:
      - name: planner
        allow: [{sentences: [1], rule: "GET,HEAD specs.example.com"}]
        presets: [{sentences: [2], name: anthropic}]
        limits:
          - {sentences: [2], name: spend, value: 3 USD}
          - {sentences: [5], name: time, value: 30m}
      - name: coder
        allow: [{sentences: [1], rule: "GET,HEAD specs.example.com"}]
        repositories: [{sentences: [3], service: github, name: acme/web, abilities: [clone, push]}]
        push: [{sentences: [3], protect: [develop]}]
        tools: [{sentences: [4], name: test, commands: [make test]}]
        limits: [{sentences: [5], name: time, value: 30m}]

- english: |
    On crm.example.com the sales assistant may read /api/contacts and create notes at /api/notes.
    It uses the key in CRM_KEY.
    It may not read /api/contacts/export.
    Uploads are capped at 100 kB.
  draft:
    tasks:
      - name: sales
        allow:
          - {sentences: [1], rule: "GET,HEAD crm.example.com/api/contacts/**"}
          - {sentences: [1], rule: "POST crm.example.com/api/notes"}
        deny: [{sentences: [3], rule: "crm.example.com/api/contacts/export/**"}]
        limits: [{sentences: [4], name: upload, value: 100kB}]
    secrets: [{sentences: [2], name: CRM_KEY, from: "env:CRM_KEY", to: [crm.example.com], tasks: [sales]}]
