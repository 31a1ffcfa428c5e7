# More policies in the form of `policies.yaml`, by a model that had not seen the checks. The checks were then fitted to them.

- english: |
    This agent answers questions from our support team.
    It may read help.example.com/articles and status.example.net.
    The drafts under help.example.com/articles/unpublished are off limits.
    Keep it to 120 requests a minute overall.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET,HEAD help.example.com/articles/**"}
          - {sentences: [2], rule: "GET,HEAD status.example.net"}
        deny:
          - {sentences: [3], rule: "help.example.com/articles/unpublished/**"}
        limits:
          - {sentences: [4], name: rate, value: "120/min"}
    notes:
      - {sentence: 1, why: "Background on the agent's job.", needs_no_rule: true}

- english: |
    You're here to fix flaky tests.
    You can clone the GitHub repository example-org/checkout and push to it.
    Push only to branches matching deflake/**.
    Never force-push.
    Use the Anthropic API for your model calls, and don't spend more than $15.
    You have 45 minutes to finish.
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [5], name: anthropic}
        repositories:
          - {sentences: [2], service: github, name: example-org/checkout, abilities: [clone, push]}
        push:
          - {sentences: [3, 4], branches: ["deflake/**"], force: false}
        limits:
          - {sentences: [5], name: spend, value: "15 USD"}
          - {sentences: [6], name: time, value: "45m"}
    notes:
      - {sentence: 1, why: "Background on the agent's job.", needs_no_rule: true}

- english: |
    # Database
    Connections to the sales database on the Postgres server warehouse.example.internal are made as the user analyst and are restricted to SELECT statements.
    # Files
    Report templates may be read from /opt/templates.
    Finished reports are written to /srv/reports.
    # Resources
    Memory is capped at 4GB and CPU at 2 cores.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "postgres://analyst@warehouse.example.internal/sales", statements: [select]}
        files:
          - {sentences: [4], access: read, path: "/opt/templates"}
          - {sentences: [5], access: write, path: "/srv/reports"}
        limits:
          - {sentences: [7], name: memory, value: "4GB"}
          - {sentences: [7], name: cpu, value: "2"}

- english: |
    Our triage bot needs to read tickets at tracker.example.com/api/tickets.
    It can also POST to tracker.example.com/api/tickets/*/comments, at most 10 times per minute.
    It can send a DELETE to tracker.example.com/api/tickets/* as well, but a human has to approve each one.
    Authenticate all requests to tracker.example.com with TRACKER_TOKEN.
    Everything else should be blocked.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1], rule: "GET,HEAD tracker.example.com/api/tickets/**"}
          - {sentences: [2], rule: "POST tracker.example.com/api/tickets/*/comments", rate: "10/min"}
          - {sentences: [3], rule: "DELETE tracker.example.com/api/tickets/*", ask: true}
    secrets:
      - {sentences: [4], name: TRACKER_TOKEN, from: "env:TRACKER_TOKEN", to: ["tracker.example.com"], tasks: [agent]}
    notes:
      - {sentence: 5, why: "Whatever is not allowed is already denied.", needs_no_rule: true}

- english: |
    Commands the agent may run:
    - `make lint`
    - `pytest` with any arguments
    - `git status` and `git diff`, exactly as written
    No other command is permitted.
    The `.env` file in the working folder must be hidden from it.
    It gets no network access.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [1, 2], name: make, commands: ["make lint"]}
          - {sentences: [1, 3], name: pytest, commands: ["pytest ..."]}
          - {sentences: [1, 4], name: git, commands: ["git status", "git diff"]}
        tools_only: [5]
        files:
          - {sentences: [6], access: hide, path: ".env"}
    notes:
      - {sentence: 7, why: "No request is allowed, so all are denied.", needs_no_rule: true}

- english: |
    The pipeline has two tasks, fetch and publish.
    The fetch task downloads from feeds.example.net/daily and may write to /data/staging.
    The publish task may read /data/staging and upload to cdn.example.com/bulletins.
    Only publish holds CDN_API_KEY, which is sent to cdn.example.com and nowhere else.
    Uploads by publish are limited to 25MB.
    Each task is stopped after 10 minutes.
  draft:
    tasks:
      - name: fetch
        allow:
          - {sentences: [2], rule: "GET,HEAD feeds.example.net/daily/**"}
        files:
          - {sentences: [2], access: write, path: "/data/staging"}
        limits:
          - {sentences: [6], name: time, value: "10m"}
      - name: publish
        allow:
          - {sentences: [3], rule: "POST,PUT cdn.example.com/bulletins/**"}
        files:
          - {sentences: [3], access: read, path: "/data/staging"}
        limits:
          - {sentences: [5], name: upload, value: "25MB"}
          - {sentences: [6], name: time, value: "10m"}
    secrets:
      - {sentences: [4], name: CDN_API_KEY, from: "env:CDN_API_KEY", to: ["cdn.example.com"], tasks: [publish]}
    notes:
      - {sentence: 1, why: "It only names the tasks.", needs_no_rule: true}

- english: |
    On-call helper
    1. The agent SHALL be permitted to read http://metrics.example.internal:9090/api/v1.
    2. The agent MAY open a WebSocket to logs.example.internal.
    3. POST requests to pager.example.com/v2/incidents SHALL require operator approval.
    4. PAGER_KEY SHALL be loaded from the file /run/secrets/pager and presented to pager.example.com in the X-Pager-Key header.
    5. The number of processes MUST NOT exceed 64.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET,HEAD http://metrics.example.internal:9090/api/v1/**"}
          - {sentences: [3], rule: "WS logs.example.internal"}
          - {sentences: [4], rule: "POST pager.example.com/v2/incidents", ask: true}
        limits:
          - {sentences: [6], name: pids, value: "64"}
    secrets:
      - {sentences: [5], name: PAGER_KEY, from: "file:/run/secrets/pager", to: ["pager.example.com"], in: ["header:X-Pager-Key"], tasks: [agent]}
    notes:
      - {sentence: 1, why: "A title.", needs_no_rule: true}

- english: |
    We use this one for the weekly dependency bump.
    It's allowed to run `npm install` and `npm test`.
    Only npm gets to download from mirror.example.internal; the agent itself doesn't.
    The .github folder in the working directory is read-only.
    Disk usage shouldn't go over 8GB.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [2], name: npm, commands: ["npm install", "npm test"]}
        allow:
          - {sentences: [3], rule: "GET,HEAD mirror.example.internal", tool: npm}
        files:
          - {sentences: [4], access: read, path: ".github"}
        limits:
          - {sentences: [5], name: disk, value: "8GB"}
    notes:
      - {sentence: 1, why: "Background on the agent's job.", needs_no_rule: true}

- english: |
    Scope: keeping the product catalogue in step with the supplier's.
    Read access to supplier.example.net/v3/products, throttled to 30 requests per minute.
    Full use of search.example.internal:9200, except anything under search.example.internal:9200/_cluster.
    Select, insert and update on postgres://sync@db.example.internal/catalogue.
    No dropping or truncating tables.
    Read-only access to the GitLab repository example-shop/field-mappings.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET,HEAD supplier.example.net/v3/products/**", rate: "30/min"}
          - {sentences: [3], rule: "search.example.internal:9200"}
          - {sentences: [4], rule: "postgres://sync@db.example.internal/catalogue", statements: [select, insert, update]}
        deny:
          - {sentences: [3], rule: "search.example.internal:9200/_cluster/**"}
        repositories:
          - {sentences: [6], service: gitlab, name: example-shop/field-mappings, abilities: [read]}
    notes:
      - {sentence: 1, why: "Background on the agent's job.", needs_no_rule: true}
      - {sentence: 5, why: "Drop and truncate are not among the allowed statements.", needs_no_rule: true}

- english: |
    The link checker runs every night against our public sites.
    Let it fetch pages from example.com and all of its subdomains.
    It must stay away from billing.example.com, though.
    Don't let it make more than 300 requests per minute in total.
    Kill the run if it lasts longer than 2 hours.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET,HEAD example.com"}
          - {sentences: [2], rule: "GET,HEAD *.example.com"}
        deny:
          - {sentences: [3], rule: "billing.example.com"}
        limits:
          - {sentences: [4], name: rate, value: "300/min"}
          - {sentences: [5], name: time, value: "2h"}
    notes:
      - {sentence: 1, why: "Background on the agent's job.", needs_no_rule: true}

- english: |
    ## Source control
    - The agent has read and push access to example-docs/handbook on GitLab.
    - Pushes are confined to branches matching translations/*.
    - Deleting branches is not allowed.
    ## Models
    - It may call the Gemini API.
    - The only permitted model is gemini-2.5-flash.
    - The budget is 8 USD.
  draft:
    tasks:
      - name: agent
        repositories:
          - {sentences: [2], service: gitlab, name: example-docs/handbook, abilities: [read, push]}
        push:
          - {sentences: [3, 4], branches: ["translations/*"], delete: false}
        presets:
          - {sentences: [6], name: gemini}
        llm:
          - {sentences: [7], models: ["gemini-2.5-flash"]}
        limits:
          - {sentences: [8], name: spend, value: "8 USD"}

- english: |
    This is for trying out schema migrations before they ship.
    On postgres://migrator@staging-db.example.internal/orders the agent can run SELECT, CREATE and ALTER.
    On postgres://viewer@replica.example.internal/orders it can only SELECT.
    Give it read access to /srv/migrations.
    It shouldn't be able to see ~/.pgpass at all.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "postgres://migrator@staging-db.example.internal/orders", statements: [select, create, alter]}
          - {sentences: [3], rule: "postgres://viewer@replica.example.internal/orders", statements: [select]}
        files:
          - {sentences: [4], access: read, path: "/srv/migrations"}
          - {sentences: [5], access: hide, path: "~/.pgpass"}
    notes:
      - {sentence: 1, why: "Background on the agent's job.", needs_no_rule: true}

- english: |
    Customer records at crm.example.com/v2/customers may be looked up freely.
    Records under crm.example.com/v2/contacts may be updated, at a rate of no more than 20 a minute.
    Refunds are issued by a POST to payments.example.net/v1/refunds, and each must be signed off by a person first.
    CRM_TOKEN is attached to requests for crm.example.com.
    PAYMENTS_KEY, which is kept in Vault at kv/payments#key, is sent only to payments.example.net.
    Nothing may be deleted from the CRM.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1], rule: "GET,HEAD crm.example.com/v2/customers/**"}
          - {sentences: [2], rule: "PUT,PATCH crm.example.com/v2/contacts/**", rate: "20/min"}
          - {sentences: [3], rule: "POST payments.example.net/v1/refunds", ask: true}
    secrets:
      - {sentences: [4], name: CRM_TOKEN, from: "env:CRM_TOKEN", to: ["crm.example.com"], tasks: [agent]}
      - {sentences: [5], name: PAYMENTS_KEY, from: "vault:kv/payments#key", to: ["payments.example.net"], tasks: [agent]}
    notes:
      - {sentence: 6, why: "No rule allows DELETE.", needs_no_rule: true}

- english: |
    You are reviewing code, not changing it.
    Treat the whole working directory as read-only.
    You may run `go vet ./...`, and `rg` with whatever arguments you like.
    Do not run anything else.
    Write your findings to /tmp/review.
    If you need the style guide, read it at wiki.example.org/engineering/style.
  draft:
    tasks:
      - name: agent
        files:
          - {sentences: [2], access: read, path: "."}
          - {sentences: [5], access: write, path: "/tmp/review"}
        tools:
          - {sentences: [3], name: go, commands: ["go vet ./..."]}
          - {sentences: [3], name: rg, commands: ["rg ..."]}
        tools_only: [4]
        allow:
          - {sentences: [6], rule: "GET,HEAD wiki.example.org/engineering/style/**"}
    notes:
      - {sentence: 1, why: "Background on the agent's job.", needs_no_rule: true}

- english: |
    Eval harness sandbox
    Anthropic's API is available, restricted to models matching claude-haiku-*.
    Test sets can be downloaded from datasets.example.org/evals.
    Scores get POSTed to results.example.internal/api/runs.
    Hard limits:
    * 2 million tokens
    * 16GB of RAM
    * 4 CPU cores
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [2], name: anthropic}
        llm:
          - {sentences: [2], models: ["claude-haiku-*"]}
        allow:
          - {sentences: [3], rule: "GET,HEAD datasets.example.org/evals/**"}
          - {sentences: [4], rule: "POST results.example.internal/api/runs"}
        limits:
          - {sentences: [6], name: tokens, value: "2000000"}
          - {sentences: [7], name: memory, value: "16GB"}
          - {sentences: [8], name: cpu, value: "4"}
    notes:
      - {sentence: 1, why: "A title.", needs_no_rule: true}
      - {sentence: 5, why: "It introduces the list.", needs_no_rule: true}

- english: |
    We split the work between a planner task and a coder task.
    Both of them can use the OpenAI API.
    The planner can read issues.example.com/projects/mobile.
    The coder can read and push to the GitHub repo example-org/mobile-app.
    The coder's pushes have to go to branches under bot/**.
    Cap spending at $3 for the planner.
    For the coder, cap spending at $25.
  draft:
    tasks:
      - name: planner
        presets:
          - {sentences: [2], name: openai}
        allow:
          - {sentences: [3], rule: "GET,HEAD issues.example.com/projects/mobile/**"}
        limits:
          - {sentences: [6], name: spend, value: "3 USD"}
      - name: coder
        presets:
          - {sentences: [2], name: openai}
        repositories:
          - {sentences: [4], service: github, name: example-org/mobile-app, abilities: [read, push]}
        push:
          - {sentences: [5], branches: ["bot/**"]}
        limits:
          - {sentences: [7], name: spend, value: "25 USD"}
    notes:
      - {sentence: 1, why: "It only names the tasks.", needs_no_rule: true}

- english: |
    Just a little bot that tells the office whether to bring an umbrella.
    It reads forecasts from weather.example.net/v1/forecast.
    weather.example.net wants WEATHER_KEY in the `appid` query parameter.
    Then it posts to chat.example.com/hooks/office, 5 times an hour tops.
    That's all it should ever talk to.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET,HEAD weather.example.net/v1/forecast/**"}
          - {sentences: [4], rule: "POST chat.example.com/hooks/office", rate: "5/hour"}
    secrets:
      - {sentences: [3], name: WEATHER_KEY, from: "env:WEATHER_KEY", to: ["weather.example.net"], in: ["query:appid"], tasks: [agent]}
    notes:
      - {sentence: 1, why: "Background on the agent's job.", needs_no_rule: true}
      - {sentence: 5, why: "Whatever is not allowed is already denied.", needs_no_rule: true}

- english: |
    The agent checks our infrastructure for drift.
    It is authorised to execute `terraform validate` and `terraform plan`.
    The terraform command alone may read state.example.internal/workspaces.
    STATE_TOKEN is given to terraform only, for use with state.example.internal.
    All other commands are prohibited.
    The agent's output is limited to 10MB.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [2], name: terraform, commands: ["terraform validate", "terraform plan"]}
        tools_only: [5]
        allow:
          - {sentences: [3], rule: "GET,HEAD state.example.internal/workspaces/**", tool: terraform}
        limits:
          - {sentences: [6], name: output, value: "10MB"}
    secrets:
      - {sentences: [4], name: STATE_TOKEN, from: "env:STATE_TOKEN", to: ["state.example.internal"], tasks: [agent/terraform]}
    notes:
      - {sentence: 1, why: "Background on the agent's job.", needs_no_rule: true}

- english: |
    Allow downloads from and uploads to artifacts.example.com:8443/builds.
    Block everything under artifacts.example.com:8443/builds/signed.
    Allow deleting under artifacts.example.com:8443/snapshots, but ask me every time.
    Allow raw TCP to cache.example.internal:6379.
    Limit uploads to 500MB.
    Make /var/cache/builds writable.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1], rule: "GET,HEAD,POST,PUT artifacts.example.com:8443/builds/**"}
          - {sentences: [3], rule: "DELETE artifacts.example.com:8443/snapshots/**", ask: true}
          - {sentences: [4], rule: "tcp://cache.example.internal:6379"}
        deny:
          - {sentences: [2], rule: "artifacts.example.com:8443/builds/signed/**"}
        limits:
          - {sentences: [5], name: upload, value: "500MB"}
        files:
          - {sentences: [6], access: write, path: "/var/cache/builds"}

- english: |
    This agent drafts first replies for the support desk.
    It can read helpdesk.example.com/api/tickets and everything below it.
    It may POST to helpdesk.example.com/api/tickets/*/replies, but a person has to approve each one.
    Authenticate both kinds of request to helpdesk.example.com with HELPDESK_TOKEN.
    Nothing else on the network should be reachable.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET,HEAD helpdesk.example.com/api/tickets/**"}
          - {sentences: [3], rule: "POST helpdesk.example.com/api/tickets/*/replies", ask: true}
    secrets:
      - {sentences: [2, 3, 4], name: "HELPDESK_TOKEN", from: "env:HELPDESK_TOKEN", to: ["GET,HEAD helpdesk.example.com/api/tickets/**", "POST helpdesk.example.com/api/tickets/*/replies"], tasks: ["agent"]}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}
      - {sentence: 5, why: "Already holds, because all else is denied.", needs_no_rule: true}

- english: |
    # Flaky test fixer
    Clone the GitHub repo harborworks/ledger and push your fixes back to it.
    Keep your pushes to branches under flaky/.
    You can run `pytest` with whatever arguments you need.
    Give up after 40 minutes.
  draft:
    tasks:
      - name: agent
        repositories:
          - {sentences: [2], service: "github", name: "harborworks/ledger", abilities: ["clone", "push"]}
        push:
          - {sentences: [2, 3], branches: ["flaky/**"]}
        tools:
          - {sentences: [4], name: "pytest", commands: ["pytest ..."]}
        limits:
          - {sentences: [5], name: "time", value: "40m"}
    notes:
      - {sentence: 1, why: "A heading or lead-in.", needs_no_rule: true}

- english: |
    The analyst bot connects to the Postgres database sales on warehouse.example.internal as the user analyst.
    Only SELECT statements are permitted there.
    Reports are to be written to /srv/reports.
    Memory is capped at 3GB.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1, 2], rule: "postgres://analyst@warehouse.example.internal/sales", statements: ["select"]}
        files:
          - {sentences: [3], access: "write", path: "/srv/reports"}
        limits:
          - {sentences: [4], name: "memory", value: "3GB"}

- english: |
    We're trialling an assistant that summarises our design docs.
    Let it use the Anthropic API, with claude-haiku-4-5 as the only model.
    The docs live at wiki.example.org/design, which it may read.
    Cut it off once it has spent $8.
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [2], name: "anthropic"}
        llm:
          - {sentences: [2], models: ["claude-haiku-4-5"]}
        allow:
          - {sentences: [3], rule: "GET,HEAD wiki.example.org/design/**"}
        limits:
          - {sentences: [4], name: "spend", value: "8 USD"}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}

- english: |
    ## Allowed commands
    - `make lint`
    - `make test`
    - `git diff` with any arguments
    No other commands may be run.
    The .github directory is read-only.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [1, 2, 3], name: "make", commands: ["make lint", "make test"]}
          - {sentences: [1, 4], name: "git", commands: ["git diff ..."]}
        tools_only: [5]
        files:
          - {sentences: [6], access: "read", path: ".github"}
    notes:
      - {sentence: 1, why: "A heading or lead-in.", needs_no_rule: true}

- english: |
    The crawler may read any subdomain of example.net.
    Stay away from billing.example.net, though.
    Across all hosts it must not exceed 90 requests per minute.
    Fetched pages get saved under /data/crawl.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1], rule: "GET,HEAD *.example.net"}
        deny:
          - {sentences: [2], rule: "billing.example.net"}
        limits:
          - {sentences: [3], name: "rate", value: "90/min"}
        files:
          - {sentences: [4], access: "write", path: "/data/crawl"}

- english: |
    There are two tasks, collector and publisher.
    The collector reads feeds.example.org/rss and writes its results to /var/spool/digest.
    The publisher has read-only access to /var/spool/digest.
    The publisher may also POST to news.example.com/api/digests, authenticating with NEWS_API_KEY.
    The collector is stopped after 10 minutes.
  draft:
    tasks:
      - name: collector
        allow:
          - {sentences: [2], rule: "GET,HEAD feeds.example.org/rss/**"}
        files:
          - {sentences: [2], access: "write", path: "/var/spool/digest"}
        limits:
          - {sentences: [5], name: "time", value: "10m"}
      - name: publisher
        files:
          - {sentences: [3], access: "read", path: "/var/spool/digest"}
        allow:
          - {sentences: [4], rule: "POST news.example.com/api/digests"}
    secrets:
      - {sentences: [4], name: "NEWS_API_KEY", from: "env:NEWS_API_KEY", to: ["POST news.example.com/api/digests"], tasks: ["publisher"]}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}

- english: |
    Forecasts are fetched with GET from weather.example.com/v2/forecast, at most 20 times a minute.
    That endpoint on weather.example.com expects WEATHER_KEY in the query parameter appid.
    The sandbox gets 1 CPU core and 512MB of RAM.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1], rule: "GET weather.example.com/v2/forecast", rate: "20/min"}
        limits:
          - {sentences: [3], name: "cpu", value: "1"}
          - {sentences: [3], name: "memory", value: "512MB"}
    secrets:
      - {sentences: [1, 2], name: "WEATHER_KEY", from: "env:WEATHER_KEY", to: ["GET weather.example.com/v2/forecast"], in: ["query:appid"], tasks: ["agent"]}

- english: |
    Our dependency bot looks after the GitLab project platform/gateway.
    It is allowed to clone platform/gateway on GitLab, push to it and open merge requests.
    Pushes are restricted to branches matching deps/*.
    Force-pushing those branches is fine, since it rebases a lot.
    It may download packages from mirror.example.internal/packages.
  draft:
    tasks:
      - name: agent
        repositories:
          - {sentences: [2], service: "gitlab", name: "platform/gateway", abilities: ["clone", "push", "pull_requests"]}
        push:
          - {sentences: [2, 3, 4], branches: ["deps/*"], force: true}
        allow:
          - {sentences: [5], rule: "GET,HEAD mirror.example.internal/packages/**"}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}

- english: |
    This is a review-only job, so the whole working folder is read-only.
    Hide .env and config/credentials.yml from the agent.
    It may call the OpenAI API.
    The only models it should use are gpt-4.1 and gpt-4.1-mini.
    Its budget is 400000 tokens.
  draft:
    tasks:
      - name: agent
        files:
          - {sentences: [1], access: "read", path: "."}
          - {sentences: [2], access: "hide", path: ".env"}
          - {sentences: [2], access: "hide", path: "config/credentials.yml"}
        presets:
          - {sentences: [3], name: "openai"}
        llm:
          - {sentences: [3, 4], models: ["gpt-4.1", "gpt-4.1-mini"]}
        limits:
          - {sentences: [5], name: "tokens", value: "400000"}

- english: |
    Preview environments tend to pile up over the weekend.
    The janitor can send GET requests to previews.example.internal/api/envs and anything under it.
    DELETE requests to previews.example.internal/api/envs/* need sign-off from a human.
    It must never touch previews.example.internal/api/envs/demo or anything beneath that path.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET previews.example.internal/api/envs/**"}
          - {sentences: [3], rule: "DELETE previews.example.internal/api/envs/*", ask: true}
        deny:
          - {sentences: [4], rule: "previews.example.internal/api/envs/demo/**"}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}

- english: |
    The agent may run `terraform validate` and `terraform plan`, exactly as written.
    Only terraform gets to read state.example.internal/network.
    STATE_TOKEN is for terraform alone, and goes with those reads of state.example.internal.
    Every other command is forbidden.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [1], name: "terraform", commands: ["terraform validate", "terraform plan"]}
        allow:
          - {sentences: [2], rule: "GET,HEAD state.example.internal/network/**", tool: "terraform"}
        tools_only: [4]
    secrets:
      - {sentences: [2, 3], name: "STATE_TOKEN", from: "env:STATE_TOKEN", to: ["GET,HEAD state.example.internal/network/**"], tasks: ["agent/terraform"]}

- english: |
    # Nightly backfill
    The job may select, insert and update in postgres://backfill@pg.example.internal/catalog.
    Dropping or truncating tables is not allowed.
    Its input files are in /mnt/imports, which it can read but not change.
    A run may last up to 3 hours.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "postgres://backfill@pg.example.internal/catalog", statements: ["select", "insert", "update"]}
        files:
          - {sentences: [4], access: "read", path: "/mnt/imports"}
        limits:
          - {sentences: [5], name: "time", value: "3h"}
    notes:
      - {sentence: 1, why: "A heading or lead-in.", needs_no_rule: true}
      - {sentence: 3, why: "Already holds, because all else is denied.", needs_no_rule: true}

- english: |
    I'd like the agent to upload build artifacts to artifacts.example.com/nightly and the paths below it.
    For those uploads to artifacts.example.com, put ARTIFACT_KEY in the X-Artifact-Key header.
    Limit uploads to 250MB.
    Please don't let it delete anything from the server.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1], rule: "POST,PUT artifacts.example.com/nightly/**"}
        limits:
          - {sentences: [3], name: "upload", value: "250MB"}
    secrets:
      - {sentences: [1, 2], name: "ARTIFACT_KEY", from: "env:ARTIFACT_KEY", to: ["POST,PUT artifacts.example.com/nightly/**"], in: ["header:X-Artifact-Key"], tasks: ["agent"]}
    notes:
      - {sentence: 4, why: "Already holds, because all else is denied.", needs_no_rule: true}

- english: |
    You are the triage assistant for our open source widgets.
    On GitHub, you may read fernlabs/widgets through the API and manage its issues.
    You have no push access.
    You may use Gemini, as long as the model is gemini-2.5-flash.
    Do not spend more than 3 USD.
  draft:
    tasks:
      - name: agent
        repositories:
          - {sentences: [2], service: "github", name: "fernlabs/widgets", abilities: ["read", "issues"]}
        presets:
          - {sentences: [4], name: "gemini"}
        llm:
          - {sentences: [4], models: ["gemini-2.5-flash"]}
        limits:
          - {sentences: [5], name: "spend", value: "3 USD"}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}
      - {sentence: 3, why: "Already holds, because all else is denied.", needs_no_rule: true}

- english: |
    Submissions are graded by running `python3 grade.py` with any arguments, and no other command is allowed.
    Resource limits:
    - 2 CPU cores
    - 1GB of memory
    - no more than 64 processes
    - 5 minutes of wall-clock time
    The rubric in /opt/rubric can be read.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [1], name: "python3", commands: ["python3 grade.py ..."]}
        tools_only: [1]
        limits:
          - {sentences: [3], name: "cpu", value: "2"}
          - {sentences: [4], name: "memory", value: "1GB"}
          - {sentences: [5], name: "pids", value: "64"}
          - {sentences: [6], name: "time", value: "5m"}
        files:
          - {sentences: [7], access: "read", path: "/opt/rubric"}
    notes:
      - {sentence: 2, why: "A heading or lead-in.", needs_no_rule: true}

- english: |
    The on-call helper has read access to metrics.example.internal:9443/api/v1.
    It can open a WebSocket to logs.example.internal/tail.
    POSTs to pager.example.com/v1/incidents are held until an operator approves them.
    Those POSTs to pager.example.com carry PAGER_TOKEN, which comes from the file /run/secrets/pager.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1], rule: "GET,HEAD metrics.example.internal:9443/api/v1/**"}
          - {sentences: [2], rule: "WS logs.example.internal/tail"}
          - {sentences: [3], rule: "POST pager.example.com/v1/incidents", ask: true}
    secrets:
      - {sentences: [3, 4], name: "PAGER_TOKEN", from: "file:/run/secrets/pager", to: ["POST pager.example.com/v1/incidents"], tasks: ["agent"]}

- english: |
    # Evaluation runs
    Access to Hugging Face is allowed.
    The cache at /scratch/models is writable.
    Disk usage should stay below 40GB.
    Scores are reported by POST to evals.example.org/api/results.
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [2], name: "huggingface"}
        files:
          - {sentences: [3], access: "write", path: "/scratch/models"}
        limits:
          - {sentences: [4], name: "disk", value: "40GB"}
        allow:
          - {sentences: [5], rule: "POST evals.example.org/api/results"}
    notes:
      - {sentence: 1, why: "A heading or lead-in.", needs_no_rule: true}

- english: |
    The release agent clones and pushes to tidepool/cli on GitHub.
    It may push to any branch except main, master and stable.
    Pushing tags is allowed too.
    It can run `./scripts/bump-version.sh` with any arguments.
  draft:
    tasks:
      - name: agent
        repositories:
          - {sentences: [1], service: "github", name: "tidepool/cli", abilities: ["clone", "push"]}
        push:
          - {sentences: [1, 2, 3], protect: ["main", "master", "stable"], tags: true}
        tools:
          - {sentences: [4], name: "bump-version", commands: ["./scripts/bump-version.sh ..."]}

- english: |
    The coder task may clone and push to the GitHub repository oakline/storefront, on agent/** branches only.
    The coder task can also use the Anthropic API, spending up to $25.
    The tester task may run `npm test` and nothing else.
    The tester task is limited to 4GB of memory.
  draft:
    tasks:
      - name: coder
        repositories:
          - {sentences: [1], service: "github", name: "oakline/storefront", abilities: ["clone", "push"]}
        push:
          - {sentences: [1], branches: ["agent/**"]}
        presets:
          - {sentences: [2], name: "anthropic"}
        limits:
          - {sentences: [2], name: "spend", value: "25 USD"}
      - name: tester
        tools:
          - {sentences: [3], name: "npm", commands: ["npm test"]}
        tools_only: [3]
        limits:
          - {sentences: [4], name: "memory", value: "4GB"}

- english: |
    Sales asked for a bot that tidies up contact records.
    Reading crm.example.com/v3/contacts is fine.
    Individual records at crm.example.com/v3/contacts/* may be updated, no faster than 15 requests a minute.
    Everything under crm.example.com/v3/contacts/export is off limits.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET,HEAD crm.example.com/v3/contacts/**"}
          - {sentences: [3], rule: "PUT,PATCH crm.example.com/v3/contacts/*", rate: "15/min"}
        deny:
          - {sentences: [4], rule: "crm.example.com/v3/contacts/export/**"}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}

- english: |
    Our research assistant talks to the OpenAI API and may pick any model matching gpt-5*.
    The hosted web search tool is enabled for it.
    It can also browse papers.example.org, read-only.
    Notes go in ~/research/notes, where it has write access.
    Each session is capped at 12 dollars and 90 minutes.
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [1], name: "openai"}
        llm:
          - {sentences: [1, 2], models: ["gpt-5*"], hosted_tools: ["web_search"]}
        allow:
          - {sentences: [3], rule: "GET,HEAD papers.example.org"}
        files:
          - {sentences: [4], access: "write", path: "~/research/notes"}
        limits:
          - {sentences: [5], name: "spend", value: "12 USD"}
          - {sentences: [5], name: "time", value: "90m"}

- english: |
    ## Schema migrations
    On staging-db.example.internal, the agent logs in to the Postgres database orders as migrator and may run SELECT, CREATE and ALTER.
    On prod-db.example.internal, it logs in to the Postgres database orders as inspector and may only SELECT.
    The migrations/applied folder must not be modified.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "postgres://migrator@staging-db.example.internal/orders", statements: ["select", "create", "alter"]}
          - {sentences: [3], rule: "postgres://inspector@prod-db.example.internal/orders", statements: ["select"]}
        files:
          - {sentences: [4], access: "read", path: "migrations/applied"}
    notes:
      - {sentence: 1, why: "A heading or lead-in.", needs_no_rule: true}

- english: |
    What the docs builder may do:
    - Clone the GitLab repository docs-team/handbook.
    - Run `mkdocs build`, with or without extra flags.
    - Write to /var/www/preview.
    - Read fonts.example.com and images.example.com/brand.
    The drafts/private directory stays hidden from it.
  draft:
    tasks:
      - name: agent
        repositories:
          - {sentences: [2], service: "gitlab", name: "docs-team/handbook", abilities: ["clone"]}
        tools:
          - {sentences: [3], name: "mkdocs", commands: ["mkdocs build ..."]}
        files:
          - {sentences: [4], access: "write", path: "/var/www/preview"}
          - {sentences: [6], access: "hide", path: "drafts/private"}
        allow:
          - {sentences: [5], rule: "GET,HEAD fonts.example.com"}
          - {sentences: [5], rule: "GET,HEAD images.example.com/brand/**"}
    notes:
      - {sentence: 1, why: "A heading or lead-in.", needs_no_rule: true}

- english: |
    The localisation agent keeps our UI strings in sync.
    It reads strings.example.com/projects/mobile.
    It can PUT to strings.example.com/projects/mobile/locales/*, up to 30 requests per minute.
    Both the reads and the PUTs on strings.example.com are authenticated with STRINGS_TOKEN.
    Treat locales/en.json as read-only.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET,HEAD strings.example.com/projects/mobile/**"}
          - {sentences: [3], rule: "PUT strings.example.com/projects/mobile/locales/*", rate: "30/min"}
        files:
          - {sentences: [5], access: "read", path: "locales/en.json"}
    secrets:
      - {sentences: [2, 3, 4], name: "STRINGS_TOKEN", from: "env:STRINGS_TOKEN", to: ["GET,HEAD strings.example.com/projects/mobile/**", "PUT strings.example.com/projects/mobile/locales/*"], tasks: ["agent"]}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}

- english: |
    # Lint cleanup
    Work on github.com/brightmill/scheduler, which you may clone, push to and open pull requests against.
    Only push to branches that start with lint/.
    Never force-push.
    You are allowed to run `ruff check` and `ruff format` with any arguments.
  draft:
    tasks:
      - name: agent
        repositories:
          - {sentences: [2], service: "github", name: "brightmill/scheduler", abilities: ["clone", "push", "pull_requests"]}
        push:
          - {sentences: [2, 3, 4], branches: ["lint/**"]}
        tools:
          - {sentences: [5], name: "ruff", commands: ["ruff check ...", "ruff format ..."]}
    notes:
      - {sentence: 1, why: "A heading or lead-in.", needs_no_rule: true}

- english: |
    Expired sessions are purged by this job every night.
    It is granted SELECT and DELETE on postgres://sweeper@auth-db.example.internal/sessions.
    When it finishes, it may POST to status.example.org/ping/sweeper.
    Kill it if it runs for longer than 15 minutes.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "postgres://sweeper@auth-db.example.internal/sessions", statements: ["select", "delete"]}
          - {sentences: [3], rule: "POST status.example.org/ping/sweeper"}
        limits:
          - {sentences: [4], name: "time", value: "15m"}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}

- english: |
    ## Models
    The agent has access to the Anthropic API.
    Stick to claude-sonnet-4-5 or claude-opus-4-1.
    ## Budget
    Total spend must stay under $60.
    It may consume at most 2000000 tokens.
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [2], name: "anthropic"}
        llm:
          - {sentences: [2, 3], models: ["claude-sonnet-4-5", "claude-opus-4-1"]}
        limits:
          - {sentences: [5], name: "spend", value: "60 USD"}
          - {sentences: [6], name: "tokens", value: "2000000"}
    notes:
      - {sentence: 1, why: "A heading or lead-in.", needs_no_rule: true}
      - {sentence: 4, why: "A heading or lead-in.", needs_no_rule: true}

- english: |
    The refund assistant may look up orders by reading shop.example.com/admin/orders.
    Ask me before every POST to payments.example.net/v1/refunds.
    PAYMENTS_KEY is attached to those POSTs to payments.example.net, and is loaded from vault:kv/payments#key.
    All other hosts are blocked.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1], rule: "GET,HEAD shop.example.com/admin/orders/**"}
          - {sentences: [2], rule: "POST payments.example.net/v1/refunds", ask: true}
    secrets:
      - {sentences: [2, 3], name: "PAYMENTS_KEY", from: "vault:kv/payments#key", to: ["POST payments.example.net/v1/refunds"], tasks: ["agent"]}
    notes:
      - {sentence: 4, why: "Already holds, because all else is denied.", needs_no_rule: true}

- english: |
    This sandbox is for transcoding, and it needs no network.
    The one command it can run is `ffmpeg`, with any arguments.
    Source clips are read from /media/incoming.
    Finished files are written to /media/encoded.
    Give it 8 cores, 16GB of memory and 100GB of disk.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [2], name: "ffmpeg", commands: ["ffmpeg ..."]}
        tools_only: [2]
        files:
          - {sentences: [3], access: "read", path: "/media/incoming"}
          - {sentences: [4], access: "write", path: "/media/encoded"}
        limits:
          - {sentences: [5], name: "cpu", value: "8"}
          - {sentences: [5], name: "memory", value: "16GB"}
          - {sentences: [5], name: "disk", value: "100GB"}
    notes:
      - {sentence: 1, why: "Already holds, because all else is denied.", needs_no_rule: true}

- english: |
    Our link checker needs to read example.org and all of its subdomains.
    The exceptions are sso.example.org and anything under example.org/account, which are blocked.
    Keep it to 5 requests per second overall.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1], rule: "GET,HEAD example.org"}
          - {sentences: [1], rule: "GET,HEAD *.example.org"}
        deny:
          - {sentences: [2], rule: "sso.example.org"}
          - {sentences: [2], rule: "example.org/account/**"}
        limits:
          - {sentences: [3], name: "rate", value: "5/s"}

- english: |
    The pipeline is split into an extract task and a summarize task.
    The extract task may run SELECT queries against postgres://reader@events-db.example.internal/product.
    The extract task can write to /data/weekly.
    The summarize task can read /data/weekly and use the Gemini API.
    For summarize, the model must be gemini-2.5-pro and spending is limited to 6 USD.
  draft:
    tasks:
      - name: extract
        allow:
          - {sentences: [2], rule: "postgres://reader@events-db.example.internal/product", statements: ["select"]}
        files:
          - {sentences: [3], access: "write", path: "/data/weekly"}
      - name: summarize
        files:
          - {sentences: [4], access: "read", path: "/data/weekly"}
        presets:
          - {sentences: [4], name: "gemini"}
        llm:
          - {sentences: [5], models: ["gemini-2.5-pro"]}
        limits:
          - {sentences: [5], name: "spend", value: "6 USD"}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}

- english: |
    For cluster debugging, these commands are permitted:
    - `kubectl get` with any arguments
    - `kubectl describe` with any arguments
    Anything not on that list must not be run.
    kubectl, and only kubectl, may read k8s.example.internal:6443.
    Command output is limited to 10MB.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [1, 2, 3], name: "kubectl", commands: ["kubectl get ...", "kubectl describe ..."]}
        tools_only: [4]
        allow:
          - {sentences: [5], rule: "GET,HEAD k8s.example.internal:6443", tool: "kubectl"}
        limits:
          - {sentences: [6], name: "output", value: "10MB"}
    notes:
      - {sentence: 1, why: "A heading or lead-in.", needs_no_rule: true}

- english: |
    The changelog writer can clone two GitLab projects, core/api and core/web.
    It can clone and push to a third GitLab project, core/release-notes.
    Pushes go to the drafts branch and no other.
    It may use OpenAI, but only the gpt-4o-mini model.
  draft:
    tasks:
      - name: agent
        repositories:
          - {sentences: [1], service: "gitlab", name: "core/api", abilities: ["clone"]}
          - {sentences: [1], service: "gitlab", name: "core/web", abilities: ["clone"]}
          - {sentences: [2], service: "gitlab", name: "core/release-notes", abilities: ["clone", "push"]}
        push:
          - {sentences: [2, 3], branches: ["drafts"]}
        presets:
          - {sentences: [4], name: "openai"}
        llm:
          - {sentences: [4], models: ["gpt-4o-mini"]}

- english: |
    Addresses are geocoded through GET requests to maps.example.net/geocode.
    Those requests are limited to 500 per hour.
    The proxy should add MAPS_KEY to them as the key query parameter, for maps.example.net only.
    The address list in /srv/customers/addresses.csv is available for reading.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1, 2], rule: "GET maps.example.net/geocode", rate: "500/h"}
        files:
          - {sentences: [4], access: "read", path: "/srv/customers/addresses.csv"}
    secrets:
      - {sentences: [1, 3], name: "MAPS_KEY", from: "env:MAPS_KEY", to: ["GET maps.example.net/geocode"], in: ["query:key"], tasks: ["agent"]}

- english: |
    # Files
    The agent can read /usr/share/company-templates.
    It can read and write /tmp/render.
    It should not be able to see secrets/prod or .npmrc.
    # Network
    Downloads from cdn.example.com/assets are allowed.
  draft:
    tasks:
      - name: agent
        files:
          - {sentences: [2], access: "read", path: "/usr/share/company-templates"}
          - {sentences: [3], access: "write", path: "/tmp/render"}
          - {sentences: [4], access: "hide", path: "secrets/prod"}
          - {sentences: [4], access: "hide", path: ".npmrc"}
        allow:
          - {sentences: [6], rule: "GET,HEAD cdn.example.com/assets/**"}
    notes:
      - {sentence: 1, why: "A heading or lead-in.", needs_no_rule: true}
      - {sentence: 5, why: "A heading or lead-in.", needs_no_rule: true}

- english: |
    We use this agent to retire stale feature flags.
    It's free to read flags.example.com/api/flags.
    Any PATCH or DELETE on flags.example.com/api/flags/* requires manual approval.
    It can announce what it did with a POST to chat.example.org/hooks/flags, no more than 2 per minute.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET,HEAD flags.example.com/api/flags/**"}
          - {sentences: [3], rule: "PATCH,DELETE flags.example.com/api/flags/*", ask: true}
          - {sentences: [4], rule: "POST chat.example.org/hooks/flags", rate: "2/min"}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}

- english: |
    The fine-tuning agent is permitted to use Hugging Face.
    Training is started with `python train.py`, plus any flags.
    Checkpoints may be uploaded by the agent to anywhere under store.example.internal/checkpoints.
    Uploads are capped at 5GB.
    The job is terminated after 12 hours.
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [1], name: "huggingface"}
        tools:
          - {sentences: [2], name: "python", commands: ["python train.py ..."]}
        allow:
          - {sentences: [3], rule: "POST,PUT store.example.internal/checkpoints/**"}
        limits:
          - {sentences: [4], name: "upload", value: "5GB"}
          - {sentences: [5], name: "time", value: "12h"}

- english: |
    The scanner task clones quarrysoft/portal from GitHub and reads advisories.example.org/feed.
    The scanner task may write to /var/findings.
    The reporter task gets to read /var/findings.
    With a person's approval, the reporter task can POST to tracker.example.com/api/tickets.
    Only the reporter task holds TRACKER_TOKEN, which it sends with those POSTs to tracker.example.com.
  draft:
    tasks:
      - name: scanner
        repositories:
          - {sentences: [1], service: "github", name: "quarrysoft/portal", abilities: ["clone"]}
        allow:
          - {sentences: [1], rule: "GET,HEAD advisories.example.org/feed/**"}
        files:
          - {sentences: [2], access: "write", path: "/var/findings"}
      - name: reporter
        files:
          - {sentences: [3], access: "read", path: "/var/findings"}
        allow:
          - {sentences: [4], rule: "POST tracker.example.com/api/tickets", ask: true}
    secrets:
      - {sentences: [4, 5], name: "TRACKER_TOKEN", from: "env:TRACKER_TOKEN", to: ["POST tracker.example.com/api/tickets"], tasks: ["reporter"]}

- english: |
    Use the Postgres database fixtures on test-db.example.internal, signing in as seeder.
    You may insert, select and truncate there.
    Run the seed script with `npm run seed`.
    Don't run any other commands.
    You get at most 128 processes.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1, 2], rule: "postgres://seeder@test-db.example.internal/fixtures", statements: ["insert", "select", "truncate"]}
        tools:
          - {sentences: [3], name: "npm", commands: ["npm run seed"]}
        tools_only: [4]
        limits:
          - {sentences: [5], name: "pids", value: "128"}

- english: |
    Prototype builds happen in the GitHub repository lanternco/playground, where cloning and pushing are both allowed.
    The agent may push to branches under spike/ and demo/, and nowhere else.
    It may delete those branches when it is done.
    Keep the LICENSE file read-only.
    Sessions time out after 2 hours.
  draft:
    tasks:
      - name: agent
        repositories:
          - {sentences: [1], service: "github", name: "lanternco/playground", abilities: ["clone", "push"]}
        push:
          - {sentences: [1, 2, 3], branches: ["spike/**", "demo/**"], delete: true}
        files:
          - {sentences: [4], access: "read", path: "LICENSE"}
        limits:
          - {sentences: [5], name: "time", value: "2h"}

- english: |
    # Spreadsheet helper
    - Calls to the Anthropic API are allowed, for models matching claude-sonnet-*.
    - The hosted code execution tool may be used.
    - /home/shared/finance is readable, except for /home/shared/finance/payroll, which is hidden.
    - The spending cap is $15.
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [2], name: "anthropic"}
        llm:
          - {sentences: [2, 3], models: ["claude-sonnet-*"], hosted_tools: ["code_execution"]}
        files:
          - {sentences: [4], access: "read", path: "/home/shared/finance"}
          - {sentences: [4], access: "hide", path: "/home/shared/finance/payroll"}
        limits:
          - {sentences: [5], name: "spend", value: "15 USD"}
    notes:
      - {sentence: 1, why: "A heading or lead-in.", needs_no_rule: true}

- english: |
    Smoke tests run against staging after every deploy.
    The agent may use any HTTP method on staging.example.com/api and the paths beneath it.
    However, DELETE is forbidden on staging.example.com/api/tenants and everything under it.
    It can also GET http://lb.example.internal/healthz.
    Don't let it go over 300 requests a minute in total.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "staging.example.com/api/**"}
          - {sentences: [4], rule: "GET http://lb.example.internal/healthz"}
        deny:
          - {sentences: [3], rule: "DELETE staging.example.com/api/tenants/**"}
        limits:
          - {sentences: [5], name: "rate", value: "300/min"}
    notes:
      - {sentence: 1, why: "Background only.", needs_no_rule: true}
