openapi: 3.1.0
info:
  title: Lazaret admin API
  version: "1"
  description: >-
    Operates one Lazaret process, and the replicas that share its Valkey. On TCP every call needs the admin token, or a principal's; on a Unix socket the file's mode decides.
    A listener's own copy of this document lists only the operations that it serves.
  license: {name: Apache-2.0, identifier: Apache-2.0}
security: [token: []]

paths:
  /v1/status:
    get:
      operationId: getStatus
      summary: The policy in force, and what is going on
      responses:
        "200": {description: The status, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/reload:
    post:
      operationId: reload
      summary: Read the policy file again
      responses:
        "200": {description: The policy now in force, content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}}
        "422": {$ref: "#/components/responses/Problem", description: The file cannot be used. The old policy stays in force.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/ca:
    get:
      operationId: getBundle
      summary: The certificates that a sandbox should trust
      responses:
        "200": {description: Lazaret's CA and the public roots, content: {application/x-pem-file: {schema: {type: string}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes:
    get:
      operationId: listSandboxes
      summary: The sandboxes that any replica has created or served, and that have neither expired nor been deleted
      parameters:
        - {name: task, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/Param"
        - $ref: "#/components/parameters/Label"
        - {name: search, in: query, description: "Words that must all stand in its id, task, values or caller", schema: {type: string}}
        - {name: order, in: query, description: "`trouble` puts alerts and refusals first", schema: {type: string, enum: [id, recent, trouble], default: id}}
        - {name: after, in: query, description: The last id of the page before, schema: {$ref: "#/components/schemas/SandboxId"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 5000, default: 500}}
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                type: object
                required: [total, sandboxes]
                properties:
                  total: {type: integer, description: On all pages}
                  sandboxes: {type: array, items: {$ref: "#/components/schemas/Sandbox"}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: createSandbox
      summary: Make a sandbox's identity, and return its environment
      parameters:
        - name: Idempotency-Key
          in: header
          description: While the sandbox that this caller made with this key lives, that is returned again.
          schema: {type: string, minLength: 1, maxLength: 255}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                task: {type: [string, "null"], description: May be left out where the policy has one task}
                params: {$ref: "#/components/schemas/GivenValues"}
                labels: {$ref: "#/components/schemas/GivenValues"}
                ttl: {type: [string, "null"], default: 12h, description: How long its token works}
                proxy: {type: [string, "null"], minLength: 1, description: "The gateway's URL, as the sandbox reaches it"}
                ca_path: {type: [string, "null"], minLength: 1, maxLength: 4096, description: Where the sandbox will find what /v1/ca returns}
      responses:
        "201":
          description: The new sandbox. Its environment holds no real secret.
          content:
            application/json:
              schema:
                type: object
                required: [id, task, params, labels, expires, ca_path, env, revoked, shared]
                properties:
                  id: {$ref: "#/components/schemas/SandboxId"}
                  task: {type: string}
                  params: {$ref: "#/components/schemas/Values"}
                  labels: {$ref: "#/components/schemas/Values"}
                  revoked: {$ref: "#/components/schemas/Revocation"}
                  shared: {$ref: "#/components/schemas/Shared"}
                  expires: {type: string, format: date-time}
                  ca_path: {type: string}
                  env: {type: object, additionalProperties: {type: string}}
        "409": {$ref: "#/components/responses/Problem", description: "The key was used with another task, or other params, labels or ttl."}
        "503": {$ref: "#/components/responses/Problem", description: "There is no room, or Valkey cannot say whether the key has been used."}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{id}:
    get:
      operationId: getSandbox
      summary: One sandbox, and what it has used
      parameters: [$ref: "#/components/parameters/SandboxId"]
      responses:
        "200": {description: The sandbox, content: {application/json: {schema: {$ref: "#/components/schemas/Sandbox"}}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteSandbox
      summary: End a sandbox for good, and free what it takes
      description: The id need not have been seen yet, and the call can be repeated.
      parameters: [$ref: "#/components/parameters/SandboxId"]
      responses:
        "200":
          description: Its token is refused from now on
          content:
            application/json:
              schema:
                type: object
                required: [id, known, shared]
                properties:
                  id: {$ref: "#/components/schemas/SandboxId"}
                  known: {type: boolean, description: Whether it was listed}
                  shared: {$ref: "#/components/schemas/Shared"}
        "404": {$ref: "#/components/responses/Problem", description: "The caller is limited to some tasks, and no live sandbox has this id."}
        "409": {$ref: "#/components/responses/Problem", description: It has no token.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{id}/revoke:
    post:
      operationId: revokeSandbox
      summary: End a sandbox's open streams, and refuse it from now on
      description: The id need not have been seen yet.
      parameters: [$ref: "#/components/parameters/SandboxId"]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                why: {type: [string, "null"], description: For the audit trail. The sandbox never sees it.}
      responses:
        "200": {$ref: "#/components/responses/Standing"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sandboxes/{id}/reinstate:
    post:
      operationId: reinstateSandbox
      summary: Lift a revocation
      parameters: [$ref: "#/components/parameters/SandboxId"]
      responses:
        "200": {$ref: "#/components/responses/Standing"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/revocations:
    get:
      operationId: listRevocations
      summary: The revocations in force, of single sandboxes and of groups
      parameters:
        - {name: order, in: query, schema: {type: string, enum: [id, recent], default: id}}
        - {name: after, in: query, description: The last id of the page before, schema: {$ref: "#/components/schemas/SandboxId"}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 5000, default: 500}}
      responses:
        "200":
          description: One page
          content:
            application/json:
              schema:
                type: object
                required: [total, revocations]
                properties:
                  total: {type: integer, description: On all pages}
                  revocations: {type: array, items: {$ref: "#/components/schemas/RevocationInForce"}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: revokeGroup
      summary: Revoke every sandbox that has all of these values, seen or not, until that is lifted
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                params: {$ref: "#/components/schemas/GivenValues"}
                labels: {$ref: "#/components/schemas/GivenValues"}
                why: {type: [string, "null"], description: For the audit trail. No sandbox sees it.}
      responses:
        "201": {description: The revocation. The same values give the same id., content: {application/json: {schema: {$ref: "#/components/schemas/RevocationInForce"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/revocations/{id}:
    delete:
      operationId: liftRevocation
      summary: Lift a revocation
      parameters: [$ref: "#/components/parameters/SandboxId"]
      responses:
        "200":
          description: It holds no more
          content:
            application/json:
              schema:
                type: object
                required: [id, shared]
                properties:
                  id: {$ref: "#/components/schemas/SandboxId"}
                  shared: {$ref: "#/components/schemas/Shared"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/governed:
    get:
      operationId: listGoverned
      summary: The sandboxes whose commands this process runs
      responses:
        "200":
          description: All of them
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes]
                properties:
                  sandboxes: {type: array, items: {$ref: "#/components/schemas/Governed"}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: startGoverned
      summary: Start a sandbox that runs its task's tools on request
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                task: {type: [string, "null"], description: May be left out where the policy has one task}
                working_folder: {type: [string, "null"], description: An absolute path on the gateway's host. By default a new empty folder.}
      responses:
        "201": {description: The sandbox, content: {application/json: {schema: {$ref: "#/components/schemas/Governed"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/governed/{id}:
    delete:
      operationId: stopGoverned
      summary: Kill a sandbox's commands, and remove the files that were made for it
      parameters: [$ref: "#/components/parameters/SandboxId"]
      responses:
        "200": {description: The sandbox as it was, content: {application/json: {schema: {$ref: "#/components/schemas/Governed"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/governed/{id}/exec:
    post:
      operationId: execute
      summary: Run one command of a tool
      description: Hanging up kills the command. One that the gate refuses ends with exit 126.
      parameters: [$ref: "#/components/parameters/SandboxId"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [tool, command]
              properties:
                tool: {type: string}
                command: {type: array, minItems: 1, items: {type: string}, description: The program and its arguments. There is no shell.}
                stdin: {type: [string, "null"]}
                stdin_base64: {type: [string, "null"], description: "In place of `stdin`, for input that is not text"}
                folder: {type: [string, "null"], description: "Where it starts, from the working folder. The tool's `folders` must cover it."}
                timeout: {type: [string, number, "null"], description: "Seconds, or a duration such as 5m. The policy's limits hold too."}
                env: {type: [object, "null"], additionalProperties: {type: string}, description: "Variables that the tool's `variables` lists"}
                trace_id: {type: [string, "null"], description: A name or a W3C traceparent. By default the traceparent header.}
                step: {type: [integer, "null"], minimum: 0}
      responses:
        "200":
          description: One object a line, as the command writes. The last has `exit`.
          content:
            application/x-ndjson:
              schema:
                type: object
                properties:
                  stdout: {type: string}
                  stderr: {type: string}
                  stdout_base64: {type: string, description: Output that is not UTF-8}
                  stderr_base64: {type: string}
                  exit: {type: integer, description: As `lazaret run` would exit}
                  cause:
                    type: string
                    enum: [memory, disk, pids, time, output, monitor, cancelled, stopped, signal, refused, not_found, failed]
                    description: Why it ended, where that was not its own choice
                  message: {type: string, description: "The cause, the refusals and the alerts, in words for a model"}
                  limits: {type: array, items: {type: string}, description: The caps that it reached}
                  refused_programs: {type: array, items: {type: string}}
                  refused_requests: {type: array, items: {type: string}}
                  alerts: {type: array, items: {type: string}}
                  notes: {type: array, items: {type: string}, description: What went otherwise than it would have outside}
                  error: {type: string, description: Why the command was refused or did not start}
                  review: {type: array, items: {type: string}, description: Changed files that programs outside the sandbox run or obey}
        "409": {$ref: "#/components/responses/Problem", description: The sandbox has been revoked}
        "429": {$ref: "#/components/responses/Problem", description: Too many of its commands are running}
        default: {$ref: "#/components/responses/Problem"}

  /v1/governed/{id}/files:
    get:
      operationId: readFile
      summary: Read a file of the working folder, or list a folder
      parameters:
        - $ref: "#/components/parameters/SandboxId"
        - {name: path, in: query, schema: {type: string, default: .}}
      responses:
        "200":
          description: A file's content, or a folder's entries by name
          content:
            application/octet-stream: {}
            application/json:
              schema:
                type: object
                required: [entries]
                properties:
                  entries:
                    type: array
                    items:
                      type: object
                      required: [name, type, size]
                      properties:
                        name: {type: string}
                        type: {type: string, enum: [file, folder, link, other]}
                        size: {type: integer}
        default: {$ref: "#/components/responses/Problem"}
    put:
      operationId: writeFile
      summary: Make or replace a file in one step, with the folders above it
      parameters:
        - $ref: "#/components/parameters/SandboxId"
        - {name: path, in: query, required: true, schema: {type: string}}
        - {name: executable, in: query, schema: {type: boolean}, description: By default a file that is replaced keeps its mode.}
      requestBody: {content: {application/octet-stream: {}}}
      responses:
        "200": {description: It is in place, content: {application/json: {schema: {$ref: "#/components/schemas/ChangedFile"}}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: removeFile
      summary: Remove a file, or an empty folder
      parameters:
        - $ref: "#/components/parameters/SandboxId"
        - {name: path, in: query, required: true, schema: {type: string}}
      responses:
        "200": {description: It is gone, content: {application/json: {schema: {$ref: "#/components/schemas/ChangedFile"}}}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/questions:
    get:
      operationId: listQuestions
      summary: Requests that wait for a person at any replica, then refused ones that can be granted
      responses:
        "200":
          description: The first 200, the oldest of each sort first
          content:
            application/json:
              schema:
                type: object
                required: [total, questions]
                properties:
                  total: {type: integer}
                  questions: {type: array, items: {$ref: "#/components/schemas/Question"}}
        default: {$ref: "#/components/responses/Problem"}

  /v1/questions/{id}/answer:
    post:
      operationId: answerQuestion
      summary: Approve, grant or decline
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [answer]
              properties:
                answer:
                  type: string
                  enum: [once, sandbox, deny, project, everywhere, never]
                  description: >-
                    `once` is for a held request. `sandbox` admits all that the question's rule covers. Where the question
                    has `can_save`, `project` and `everywhere` also save the rule in the user's policy, and `never` saves a `deny`.
                rule: {type: [string, "null"], description: "For a refused request: the rule to grant or save instead"}
              anyOf: [properties: {answer: {enum: [sandbox, project, everywhere, never]}}, properties: {rule: {type: "null"}}]
      responses:
        "200": {description: The question that was settled, content: {application/json: {schema: {$ref: "#/components/schemas/Question"}}}}
        "422": {$ref: "#/components/responses/Problem", description: The question cannot be answered in this way.}
        "503": {$ref: "#/components/responses/Problem", description: The replica that has the request has not confirmed the answer.}
        default: {$ref: "#/components/responses/Problem"}

  /v1/user-policy/reload:
    post:
      operationId: reloadUserPolicy
      summary: Have an agent read the user's own policy again
      responses:
        "200": {description: The policy in force, content: {application/json: {schema: {$ref: "#/components/schemas/Policy"}}}}
        "422": {$ref: "#/components/responses/Problem", description: The new policy cannot be used.}
        "409": {$ref: "#/components/responses/Problem", description: "The new policy is in force, but one of its ports cannot be opened."}
        default: {$ref: "#/components/responses/Problem"}

  /v1/events:
    get:
      operationId: listEvents
      summary: The latest lines of the audit trail, from memory
      parameters:
        - {name: sandbox, in: query, schema: {$ref: "#/components/schemas/SandboxId"}}
        - {name: task, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/Param"
        - $ref: "#/components/parameters/Label"
        - {name: kind, in: query, explode: false, schema: {type: array, minItems: 1, items: {$ref: "#/components/schemas/Kind"}}}
        - {name: verdict, in: query, schema: {type: string, enum: [allow, deny]}}
        - {name: search, in: query, description: "Words that must all stand in the line, in any letter case", schema: {type: string}}
        - {name: after, in: query, description: "The `next` of an earlier call. Without it, the last lines are returned.", schema: {type: integer, minimum: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 2000, default: 200}}
      responses:
        "200":
          description: The lines, the oldest first
          content:
            application/json:
              schema:
                type: object
                required: [events, next, missed, forgotten]
                properties:
                  events: {type: array, items: {$ref: "#/components/schemas/Event"}}
                  next: {type: integer}
                  missed: {type: integer, description: Lines that came too fast to be kept in memory. The trail has them.}
                  forgotten: {type: integer, description: Lines that have made room for later ones}
        default: {$ref: "#/components/responses/Problem"}

  /v1/traffic:
    get:
      operationId: getTraffic
      summary: Requests and tunnels in each of the last 300 seconds, and since the start
      responses:
        "200":
          description: The counts, the oldest first
          content:
            application/json:
              schema:
                type: object
                required: [until, allowed, refused, total]
                properties:
                  until: {type: string, format: date-time}
                  allowed: {type: array, items: {type: integer}}
                  refused: {type: array, items: {type: integer}}
                  total:
                    type: object
                    required: [allowed, refused, alerts, bytes_up, bytes_down]
                    properties:
                      allowed: {type: integer}
                      refused: {type: integer}
                      alerts: {type: integer}
                      bytes_up: {type: integer}
                      bytes_down: {type: integer}
        default: {$ref: "#/components/responses/Problem"}

  /v1/openapi.json:
    get:
      operationId: getDocument
      summary: This document
      responses:
        "200": {description: The document, content: {application/json: {schema: {type: object}}}}
        default: {$ref: "#/components/responses/Problem"}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    SandboxId: {name: id, in: path, required: true, schema: {$ref: "#/components/schemas/SandboxId"}}
    Param: {name: param, in: query, description: "NAME=VALUE, for each value that must be there", schema: {type: array, items: {type: string}}}
    Label: {name: label, in: query, description: "NAME=VALUE, for each label that must be there", schema: {type: array, items: {type: string}}}

  responses:
    Problem:
      description: Why the call was not carried out
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [type, message]
                properties:
                  type: {type: string, examples: [bad_request, unauthenticated, forbidden, not_found]}
                  message: {type: string}
    Standing:
      description: The sandbox's standing after the change
      content:
        application/json:
          schema:
            type: object
            required: [id, revoked, known, shared]
            properties:
              id: {$ref: "#/components/schemas/SandboxId"}
              revoked: {$ref: "#/components/schemas/Revocation"}
              known: {type: boolean, description: Whether any replica has created or served it}
              shared: {$ref: "#/components/schemas/Shared"}

  schemas:
    SandboxId: {type: string, pattern: "^[0-9a-hjkmnp-tv-z]{16}$", description: The sandbox's LAZARET_SANDBOX}
    Shared: {type: [boolean, "null"], description: "Whether Valkey has the change yet and, for a revocation or a deletion, so has every replica that reaches it; null where none is used"}
    Values: {type: object, additionalProperties: {type: string}}
    GivenValues: {type: [object, "null"], maxProperties: 16, additionalProperties: {type: [string, integer]}}
    Kind: {type: string, enum: [request, open, connect, dns, exec, limit, alert, admin]}

    Policy:
      type: object
      required: [version, tasks]
      properties:
        version: {type: string, description: A digest of the policy's text}
        tasks: {type: array, items: {type: string}}

    Status:
      type: object
      required: [version, time, policy, policy_stale, unready, ended, sandboxes, revoked, connections, open, valkey_up, replica, replicas, actor, may]
      properties:
        version: {type: string, description: Lazaret's own}
        time: {type: string, format: date-time}
        policy: {$ref: "#/components/schemas/Policy"}
        unready: {type: [string, "null"], description: Why it should be sent no new traffic}
        policy_stale: {type: boolean, description: Whether the last reload failed}
        ended: {type: [object, "null"], description: Set once the command of a run has ended, properties: {exit: {type: [integer, "null"]}}}
        replica: {type: [string, "null"], description: This gateway's name}
        replicas:
          type: array
          description: Those that share its Valkey and are alive, itself included
          items:
            type: object
            required: [name, version, policy_version, token_keys]
            properties:
              name: {type: string}
              version: {type: string}
              policy_version: {type: string}
              token_keys: {type: array, items: {type: string}, description: The fingerprints of the state keys that it accepts. The first signs.}
        sandboxes: {type: integer}
        revoked: {type: integer}
        connections: {type: integer}
        open: {type: integer, description: Requests and tunnels that have not ended}
        valkey_up: {type: [boolean, "null"]}
        actor: {type: string, description: What the audit trail calls the caller}
        may: {type: array, description: What the caller may do for some task, items: {type: string, enum: [read, create, revoke, approve, reload, exec]}}

    ChangedFile:
      type: object
      required: [path, review, notes]
      properties:
        path: {type: string}
        review: {type: array, items: {type: string}, description: Changed files that programs outside the sandbox run or obey}
        notes: {type: array, items: {type: string}}

    Governed:
      type: object
      required: [id, task, working_folder]
      properties:
        id: {$ref: "#/components/schemas/SandboxId"}
        task: {type: string}
        working_folder: {type: string}

    Revocation:
      type: [object, "null"]
      required: [time, why]
      properties:
        time: {type: string, format: date-time}
        why: {type: string}

    RevocationInForce:
      type: object
      required: [id, time, why, until]
      properties:
        id: {$ref: "#/components/schemas/SandboxId", description: "The sandbox's id, or one that stands for the group"}
        time: {type: string, format: date-time}
        why: {type: string}
        until: {type: [string, "null"], format: date-time, description: When it ends by itself}
        sandbox: {$ref: "#/components/schemas/SandboxId", description: Set if it is of one sandbox}
        task: {type: string, description: "That sandbox's, if it is known"}
        params: {$ref: "#/components/schemas/Values"}
        labels: {$ref: "#/components/schemas/Values"}
        tasks: {type: array, items: {type: string}, description: "The only tasks that it reaches, if its maker is limited to some"}
        sandboxes: {type: [integer, "null"], description: "When it is made: how many listed sandboxes it reaches, if this replica has read the list"}
        shared: {$ref: "#/components/schemas/Shared"}

    Sandbox:
      type: object
      required: [id, task, params, labels, created, refused, alerts, identity, expires, last_seen, connections, open, requests, uploaded, upload_limit, tokens, token_limit, cost_usd, spend_limit_usd, revoked]
      properties:
        id: {$ref: "#/components/schemas/SandboxId"}
        task: {type: string}
        params: {$ref: "#/components/schemas/Values"}
        labels: {$ref: "#/components/schemas/Values"}
        created: {type: string, format: date-time, description: Or first seen}
        identity:
          type: object
          description: How it is recognised
          required: [by]
          properties:
            by: {type: string, enum: [process, token, listener, network, service_account]}
            caller: {type: string}
            address: {type: string}
            namespace: {type: string}
            name: {type: string}
            pod: {type: [string, "null"]}
        expires: {type: [string, "null"], format: date-time}
        last_seen: {type: [string, "null"], format: date-time}
        connections: {type: integer, description: To this replica}
        open: {type: integer, description: Requests and tunnels at this replica that have not ended}
        requests: {type: integer, description: "Admitted, through all replicas"}
        refused: {type: integer, description: Through all replicas}
        alerts: {type: integer, description: "Those of the monitor and the limits that it has met, through all replicas"}
        uploaded: {type: integer, description: "Bytes, through all replicas"}
        upload_limit: {type: [integer, "null"]}
        tokens: {type: integer, description: "Of its calls to models, through all replicas"}
        token_limit: {type: [integer, "null"]}
        cost_usd: {type: number, description: "Of those calls, where the price is known"}
        spend_limit_usd: {type: [number, "null"]}
        shared_limits:
          type: array
          description: Only where one sandbox is asked for. What all that share each of its budgets have used in this period.
          items:
            type: object
            required: [by, until, uploaded, tokens, cost_usd]
            properties:
              by: {$ref: "#/components/schemas/Values"}
              until: {type: string, format: date-time}
              uploaded: {type: integer}
              tokens: {type: integer}
              cost_usd: {type: number}
        revoked: {$ref: "#/components/schemas/Revocation"}

    Question:
      type: object
      required: [id, time, task, sandbox, tool, held, method, url, rule, expires]
      properties:
        id: {type: string, description: "The request's id, as in the audit trail"}
        time: {type: string, format: date-time}
        task: {type: string}
        sandbox: {$ref: "#/components/schemas/SandboxId"}
        tool: {type: [string, "null"]}
        params: {$ref: "#/components/schemas/Values"}
        labels: {$ref: "#/components/schemas/Values"}
        held: {type: boolean, description: "Whether the request waits. If not, it was refused, and the next can be allowed."}
        method: {type: string}
        url: {type: string, description: As the sandbox sent it. It is hostile text.}
        action_summary: {type: string, description: "What it does, if a rule has read that. It is hostile text."}
        rule: {type: string, description: What the answer `sandbox` admits}
        can_save: {type: boolean, description: "Whether the answer can be saved, as under `lazaret agent`. Absent if not."}
        expires: {type: [string, "null"], format: date-time}

    Event:
      type: object
      description: A line of the audit trail, whose further fields are documented with the trail. Its text is hostile.
      required: [serial, time, id, kind, verdict]
      additionalProperties: true
      properties:
        serial: {type: integer, description: "Its place in this process's order, from 1"}
        time: {type: string, format: date-time}
        id: {type: string}
        kind: {$ref: "#/components/schemas/Kind"}
        verdict: {type: string, enum: [allow, deny]}
        task: {type: string}
        sandbox: {type: string}
        actor: {type: string}
        method: {type: string}
        host: {type: string}
        user: {type: string}
        path: {type: string}
        status: {type: integer}
        reason: {type: string}
        rule_to_allow: {type: string, description: "For a request that only lacked a rule: the narrowest one. It is not in the trail."}
        detail: {type: string}
