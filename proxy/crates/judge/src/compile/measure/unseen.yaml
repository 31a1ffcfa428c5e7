# Policies in the form of `policies.yaml`, by a model that had not seen the checks. They are only measured:
# once a check is fitted to one of them, move it to `others.yaml`.

- english: |
    This agent answers on-call questions about our services.
    It can read runbooks.example.com/services and status.example.net.
    Stay out of runbooks.example.com/services/payroll and everything beneath it.
    A session ends after 20 minutes.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET,HEAD runbooks.example.com/services/**"}
          - {sentences: [2], rule: "GET,HEAD status.example.net"}
        deny:
          - {sentences: [3], rule: "runbooks.example.com/services/payroll/**"}
        limits:
          - {sentences: [4], name: time, value: "20m"}
    notes:
      - {sentence: 1, why: "Describes the agent's job.", needs_no_rule: true}

- english: |
    You may clone the GitHub repo northwind/checkout and open pull requests against it.
    Push your work to northwind/checkout, but only on branches matching fix/**.
    Never force-push.
    You can use the Anthropic API, with a budget of $15 per run.
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [4], name: anthropic}
        repositories:
          - {sentences: [1, 2], service: github, name: northwind/checkout, abilities: [clone, push, pull_requests]}
        push:
          - {sentences: [2, 3], branches: ["fix/**"]}
        limits:
          - {sentences: [4], name: spend, value: "15 USD"}

- english: |
    # Warehouse access
    SELECT queries may be run against the sales database on warehouse.example.internal as the Postgres user analyst.
    No other kind of statement is permitted.
    Finished reports are written to /srv/reports.
    Memory usage is capped at 4GB.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2, 3], rule: "postgres://analyst@warehouse.example.internal/sales", statements: [select]}
        files:
          - {sentences: [4], access: write, path: /srv/reports}
        limits:
          - {sentences: [5], name: memory, value: "4GB"}

- english: |
    Our support bot needs to read tickets under helpdesk.example.com/api/v2/tickets.
    It can also POST to helpdesk.example.com/api/v2/tickets/*/replies, but someone on the team has to approve each reply first.
    Authenticate to helpdesk.example.com with HELPDESK_TOKEN.
    We don't want it deleting anything.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1], rule: "GET,HEAD helpdesk.example.com/api/v2/tickets/**"}
          - {sentences: [2], rule: "POST helpdesk.example.com/api/v2/tickets/*/replies", ask: true}
    secrets:
      - {sentences: [3], name: HELPDESK_TOKEN, from: "env:HELPDESK_TOKEN", to: ["helpdesk.example.com"], tasks: [agent]}
    notes:
      - {sentence: 4, why: "No rule allows DELETE.", needs_no_rule: true}

- english: |
    Allowed commands:
    - `pytest` with any arguments
    - `ruff check .`
    - `git diff` with any arguments
    Nothing else may be executed.
    The sandbox gets 2 cores and at most 256 processes.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [1, 2], name: pytest, commands: ["pytest ..."]}
          - {sentences: [1, 3], name: ruff, commands: ["ruff check ."]}
          - {sentences: [1, 4], name: git, commands: ["git diff ..."]}
        tools_only: [5]
        limits:
          - {sentences: [6], name: cpu, value: "2"}
          - {sentences: [6], name: pids, value: "256"}

- english: |
    The summarizer talks to its model through the OpenAI API.
    Only gpt-4o-mini and gpt-4.1 are approved models.
    Cut it off once it has burned through 500,000 tokens.
    For source material, let it fetch pages from any subdomain of news.example.org, no faster than 30 requests a minute.
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [1], name: openai}
        llm:
          - {sentences: [2], models: ["gpt-4o-mini", "gpt-4.1"]}
        allow:
          - {sentences: [4], rule: "GET,HEAD *.news.example.org", rate: "30/min"}
        limits:
          - {sentences: [3], name: tokens, value: "500000"}

- english: |
    This is a review job, so the whole working folder is read-only.
    Hide .env and ~/.ssh from the agent.
    The style guides in /opt/standards are available for reading.
    Findings can be written to /var/review/out.
    It has no network access.
  draft:
    tasks:
      - name: agent
        files:
          - {sentences: [1], access: read, path: "."}
          - {sentences: [2], access: hide, path: ".env"}
          - {sentences: [2], access: hide, path: "~/.ssh"}
          - {sentences: [3], access: read, path: /opt/standards}
          - {sentences: [4], access: write, path: /var/review/out}
    notes:
      - {sentence: 5, why: "No host is allowed.", needs_no_rule: true}

- english: |
    There are two tasks, collector and publisher.
    The collector reads feeds.example.org/daily and writes its results to /data/staging.
    The publisher reads /data/staging and uploads to cdn.example.net/digests.
    Only the publisher holds CDN_KEY, which is sent to cdn.example.net.
    Each task has 10 minutes to finish.
  draft:
    tasks:
      - name: collector
        allow:
          - {sentences: [2], rule: "GET,HEAD feeds.example.org/daily/**"}
        files:
          - {sentences: [2], access: write, path: /data/staging}
        limits:
          - {sentences: [5], name: time, value: "10m"}
      - name: publisher
        allow:
          - {sentences: [3], rule: "POST,PUT cdn.example.net/digests/**"}
        files:
          - {sentences: [3], access: read, path: /data/staging}
        limits:
          - {sentences: [5], name: time, value: "10m"}
    secrets:
      - {sentences: [4], name: CDN_KEY, from: "env:CDN_KEY", to: ["cdn.example.net"], tasks: [publisher]}
    notes:
      - {sentence: 1, why: "Introduces the two tasks.", needs_no_rule: true}

- english: |
    I use this one to plan field trips for the survey crew.
    Let it call forecast.example.com/v3 up to 10 times per minute.
    My key is in WEATHER_KEY, and forecast.example.com expects it in the appid query parameter.
    Looking things up on maps.example.org is fine too, read-only.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "forecast.example.com/v3/**", rate: "10/min"}
          - {sentences: [4], rule: "GET,HEAD maps.example.org"}
    secrets:
      - {sentences: [3], name: WEATHER_KEY, from: "env:WEATHER_KEY", to: ["forecast.example.com"], in: ["query:appid"], tasks: [agent]}
    notes:
      - {sentence: 1, why: "Says what the agent is for.", needs_no_rule: true}

- english: |
    ## Source control
    The agent is permitted to clone and push to the GitLab project platform/helm-charts.
    Pushes are restricted to branches matching bump/* or chore/*.
    The GitLab project platform/base-images may be cloned, but not pushed to.
    ## Resources
    Disk usage shall not exceed 5GB.
  draft:
    tasks:
      - name: agent
        repositories:
          - {sentences: [2], service: gitlab, name: platform/helm-charts, abilities: [clone, push]}
          - {sentences: [4], service: gitlab, name: platform/base-images, abilities: [clone]}
        push:
          - {sentences: [2, 3], branches: ["bump/*", "chore/*"]}
        limits:
          - {sentences: [6], name: disk, value: "5GB"}

- english: |
    Feature flags live at flags.example.internal:8443/api/flags, and the agent is free to read them.
    Updating anything under flags.example.internal:8443/api/flags/staging requires a human's sign-off.
    Requests to flags.example.internal:8443 carry FLAGS_TOKEN in the X-Flags-Auth header.
    Keep overall traffic to 120 requests per minute.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1], rule: "GET,HEAD flags.example.internal:8443/api/flags/**"}
          - {sentences: [2], rule: "PUT,PATCH flags.example.internal:8443/api/flags/staging/**", ask: true}
        limits:
          - {sentences: [4], name: rate, value: "120/min"}
    secrets:
      - {sentences: [3], name: FLAGS_TOKEN, from: "env:FLAGS_TOKEN", to: ["flags.example.internal:8443"], in: ["header:X-Flags-Auth"], tasks: [agent]}

- english: |
    The agent may run `./scripts/sync-locales.sh`, exactly as written.
    That script, and only that script, can download from translate.example.com/exports.
    It is also OK for the agent to run `make lint` and `make test`.
    All other commands are off limits.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [1], name: sync-locales, commands: ["./scripts/sync-locales.sh"]}
          - {sentences: [3], name: make, commands: ["make lint", "make test"]}
        allow:
          - {sentences: [1, 2], rule: "GET,HEAD translate.example.com/exports/**", tool: sync-locales}
        tools_only: [4]

- english: |
    Purpose: nightly cleanup of duplicate customer records.
    Connect to postgres://dedupe@crm-db.example.internal/crm to select and update rows.
    On postgres://dedupe@crm-db.example.internal/audit, inserts only.
    Dropping or truncating tables is never allowed.
    Kill the job if it runs longer than 2 hours.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "postgres://dedupe@crm-db.example.internal/crm", statements: [select, update]}
          - {sentences: [3], rule: "postgres://dedupe@crm-db.example.internal/audit", statements: [insert]}
        limits:
          - {sentences: [5], name: time, value: "2h"}
    notes:
      - {sentence: 1, why: "States the job's purpose.", needs_no_rule: true}
      - {sentence: 4, why: "Neither drop nor truncate is among the allowed statements.", needs_no_rule: true}

- english: |
    Give the research assistant access to the Anthropic API.
    It should stick to models matching claude-sonnet-*, and it may use the hosted web search tool.
    It can browse papers.example.org and wiki.example.com/research.
    Total spend must stay within 40 USD.
    Drafts get saved in ~/notes/drafts.
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [1], name: anthropic}
        llm:
          - {sentences: [2], models: ["claude-sonnet-*"], hosted_tools: [web_search]}
        allow:
          - {sentences: [3], rule: "GET,HEAD papers.example.org"}
          - {sentences: [3], rule: "GET,HEAD wiki.example.com/research/**"}
        limits:
          - {sentences: [4], name: spend, value: "40 USD"}
        files:
          - {sentences: [5], access: write, path: "~/notes/drafts"}

- english: |
    The monitoring agent may:
    - read metrics from http://metrics.example.internal:9090/api/v1
    - open a WebSocket to logs.example.net/tail
    - send alerts to pager.example.com/v2/events, 5 per minute at most
    PAGER_KEY is loaded from the file /run/secrets/pager and must only ever be sent to pager.example.com/v2/events.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [1, 2], rule: "GET,HEAD http://metrics.example.internal:9090/api/v1/**"}
          - {sentences: [1, 3], rule: "WS logs.example.net/tail"}
          - {sentences: [1, 4], rule: "POST pager.example.com/v2/events", rate: "5/min"}
    secrets:
      - {sentences: [5], name: PAGER_KEY, from: "file:/run/secrets/pager", to: ["pager.example.com/v2/events"], tasks: [agent]}

- english: |
    The triage task works with issues in the GitHub repository contoso/mobile-app.
    The fixer task clones contoso/mobile-app from GitHub, pushes to it on branches matching bot/**, and opens pull requests there.
    Both triage and fixer may use the Gemini API.
    Triage is limited to 200000 tokens.
    Fixer gets 8GB of RAM and 45 minutes.
  draft:
    tasks:
      - name: triage
        presets:
          - {sentences: [3], name: gemini}
        repositories:
          - {sentences: [1], service: github, name: contoso/mobile-app, abilities: [issues]}
        limits:
          - {sentences: [4], name: tokens, value: "200000"}
      - name: fixer
        presets:
          - {sentences: [3], name: gemini}
        repositories:
          - {sentences: [2], service: github, name: contoso/mobile-app, abilities: [clone, push, pull_requests]}
        push:
          - {sentences: [2], branches: ["bot/**"]}
        limits:
          - {sentences: [5], name: memory, value: "8GB"}
          - {sentences: [5], name: time, value: "45m"}

- english: |
    Old preview environments keep piling up, and this agent is meant to clear them out.
    GET requests to deploy.example.com/api/previews and anything below it are allowed.
    Ask me before each DELETE to deploy.example.com/api/previews/*.
    Under no circumstances may it delete deploy.example.com/api/previews/demo.
    DEPLOY_TOKEN comes from the dotenv file /etc/janitor/.env and is for deploy.example.com only.
  draft:
    tasks:
      - name: agent
        allow:
          - {sentences: [2], rule: "GET deploy.example.com/api/previews/**"}
          - {sentences: [3], rule: "DELETE deploy.example.com/api/previews/*", ask: true}
        deny:
          - {sentences: [4], rule: "DELETE deploy.example.com/api/previews/demo/**"}
    secrets:
      - {sentences: [5], name: DEPLOY_TOKEN, from: "dotenv:/etc/janitor/.env#DEPLOY_TOKEN", to: ["deploy.example.com"], tasks: [agent]}
    notes:
      - {sentence: 1, why: "Background on why the agent exists.", needs_no_rule: true}

- english: |
    # Evaluation runs
    Hugging Face can be used to pull models.
    Benchmarks are mounted at /mnt/benchmarks and can be read but not modified.
    The answer keys in /mnt/benchmarks/answers must be invisible to the agent.
    Scores are uploaded to results.example.org/runs.
    Limits: 16GB of memory, 8 CPU cores, and 25MB of uploads.
  draft:
    tasks:
      - name: agent
        presets:
          - {sentences: [2], name: huggingface}
        files:
          - {sentences: [3], access: read, path: /mnt/benchmarks}
          - {sentences: [4], access: hide, path: /mnt/benchmarks/answers}
        allow:
          - {sentences: [5], rule: "POST,PUT results.example.org/runs/**"}
        limits:
          - {sentences: [6], name: memory, value: "16GB"}
          - {sentences: [6], name: cpu, value: "8"}
          - {sentences: [6], name: upload, value: "25MB"}

- english: |
    For releases, the bot clones fabrikam/sdk on GitHub and pushes to branches matching release/*.
    It's allowed to push tags as well.
    Deleting branches is not OK.
    The .github/workflows directory is read-only.
    When it's done it posts an announcement to chat.example.com/hooks/releases, subject to manual approval.
  draft:
    tasks:
      - name: agent
        repositories:
          - {sentences: [1], service: github, name: fabrikam/sdk, abilities: [clone, push]}
        push:
          - {sentences: [1, 2, 3], branches: ["release/*"], tags: true}
        files:
          - {sentences: [4], access: read, path: ".github/workflows"}
        allow:
          - {sentences: [5], rule: "POST chat.example.com/hooks/releases", ask: true}

- english: |
    Run `terraform plan` with whatever flags you need, or plain `terraform validate`.
    Don't run any command other than those two.
    Only terraform gets to call state.example.internal.
    STATE_TOKEN is given to terraform alone, for requests to state.example.internal.
    You yourself may read example.net and its subdomains, except for billing.example.net.
    Output is limited to 10MB.
  draft:
    tasks:
      - name: agent
        tools:
          - {sentences: [1], name: terraform, commands: ["terraform plan ...", "terraform validate"]}
        tools_only: [2]
        allow:
          - {sentences: [3], rule: "state.example.internal", tool: terraform}
          - {sentences: [5], rule: "GET,HEAD example.net"}
          - {sentences: [5], rule: "GET,HEAD *.example.net"}
        deny:
          - {sentences: [5], rule: "billing.example.net"}
        limits:
          - {sentences: [6], name: output, value: "10MB"}
    secrets:
      - {sentences: [4], name: STATE_TOKEN, from: "env:STATE_TOKEN", to: ["state.example.internal"], tasks: [agent/terraform]}
