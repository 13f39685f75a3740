openapi: 3.0.3
info:
  title: Ferry
  version: "1"
  description: |
    One queue manager's messages, definitions and clusters.

    Options go in the query, and a body holds only data. Unknown parameters and fields are refused; answers may gain
    fields. A / or % in a name is percent-encoded.

    If the queue manager has users, every request but the probes and the login needs one of the security schemes, or a
    client certificate. 401 says that they are missing or wrong, 429 that
    too many logins have failed, and 403 that the user may not do this. A put's traceparent and tracestate become properties.

    The header Ferry-Member relays a request to the queue manager that it names. If that one wants a login of its own, it
    answers 403 with its name in Ferry-Login-Wanted. Ferry-Member-Login gives such a login: that name, a blank, and a value
    as for Authorization. Only the queue manager whose certificate has that name receives it.
security:
  - basic: []
  - bearer: []
  - cookie: []
paths:
  /healthz:
    get:
      operationId: health
      summary: Succeeds unless the journal has failed
      security: []
      responses:
        "200": {$ref: "#/components/responses/TextAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /readyz:
    get:
      operationId: readiness
      summary: Succeeds while the queue manager takes work
      security: []
      responses:
        "200": {$ref: "#/components/responses/TextAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /metrics:
    get:
      operationId: metrics
      summary: Metrics for Prometheus
      responses:
        "200": {$ref: "#/components/responses/TextAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/openapi.yaml:
    get:
      operationId: openAPI
      summary: This description
      responses:
        "200": {description: The description., content: {application/yaml: {}, application/octet-stream: {schema: {$ref: "#/components/schemas/Bytes"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/login:
    post:
      operationId: login
      summary: Exchange a password or token for a cookie
      security: []
      parameters: [$ref: "#/components/parameters/csrf"]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Credentials"}}}}
      responses:
        "204": {description: The cookie is set.}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    get:
      operationId: whoAmI
      summary: The caller's user name and role
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {description: The user., content: {application/json: {schema: {$ref: "#/components/schemas/Login"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    delete:
      operationId: logout
      summary: Log out, so that the cookie is no longer valid
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "204": {description: The caller is logged out.}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/login/oidc:
    get:
      operationId: showSignIn
      summary: Whether the console can sign in at an OpenID Connect provider
      security: []
      responses:
        "200": {description: The answer., content: {application/json: {schema: {type: object, required: [offered], properties: {offered: {type: boolean}}}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    post:
      operationId: beginSignIn
      summary: Begin the console's sign-in
      description: It sets a cookie that binds the sign-in to the browser for 10 minutes.
      security: []
      parameters: [$ref: "#/components/parameters/csrf"]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [redirect_uri], properties: {redirect_uri: {type: string, description: The console's address.}}}
      responses:
        "200": {description: The provider's page., content: {application/json: {schema: {type: object, required: [url], properties: {url: {type: string}}}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    put:
      operationId: finishSignIn
      summary: Exchange the code with which the provider sent the browser back for a cookie
      security: []
      parameters: [$ref: "#/components/parameters/csrf"]
      requestBody:
        required: true
        content:
          application/json:
            schema: {type: object, required: [redirect_uri, state, code], properties: {redirect_uri: {type: string}, state: {type: string}, code: {type: string}}}
      responses:
        "204": {description: The cookie is set.}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/reload:
    post:
      operationId: reload
      summary: Read the configuration file again
      parameters:
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
        - {name: force, in: query, description: "Make the file win over drift. No message is discarded, and nothing is deleted that the file never had.", schema: {type: boolean}}
      responses:
        "200": {description: The file is applied., content: {application/json: {schema: {$ref: "#/components/schemas/Reloaded"}}}}
        "409":
          description: With steps, some have failed and the others were taken. Without, the file was refused and nothing has changed.
          content: {application/json: {schema: {$ref: "#/components/schemas/FailedReload"}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/plan:
    post:
      operationId: plan
      summary: Show what a reload would do, and change nothing
      description: >-
        Without a body, it plans the node's own configuration as that is on its disk. A body that begins with a brace is a
        Configuration, and any other is the text of one file. A configuration that a reload would refuse gives 409.
      parameters:
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
        - {name: force, in: query, description: Plan a reload with force., schema: {type: boolean}}
      requestBody:
        content:
          application/json: {schema: {$ref: "#/components/schemas/Configuration"}}
          application/octet-stream: {schema: {$ref: "#/components/schemas/Bytes"}}
      responses:
        "200": {description: The plan., content: {application/json: {schema: {$ref: "#/components/schemas/Plan"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/backup:
    post:
      operationId: backup
      summary: A consistent copy of the journal
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "200": {description: "A compressed tar file. The header Ferry-Size gives the size of its files.", content: {application/gzip: {}, application/octet-stream: {schema: {$ref: "#/components/schemas/Bytes"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/instances:
    get:
      operationId: listInstances
      summary: Which instance is active, and where
      description: >-
        It needs no login, and every instance answers it itself. A web page from another of the instances may read it.
        A queue manager that is not replicated lists no instances.
      security: []
      responses:
        "200": {description: The instances as this one sees them., content: {application/json: {schema: {$ref: "#/components/schemas/InstanceList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/replication:
    get:
      operationId: replication
      summary: The instances of a replicated queue manager
      description: >-
        Every instance answers this, init, reload, /v1/instances, /healthz and /metrics itself. A standby redirects any other call to the
        active instance with 307, or answers 503 with reason 2059 if there is none.
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {description: The instances as this one sees them., content: {application/json: {schema: {$ref: "#/components/schemas/Replication"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/replication/init:
    post:
      operationId: initReplication
      summary: Start the group from this instance's data
      parameters:
        - {name: force, in: query, description: "Go on even if an instance does not answer, or leave a group that has permanently lost its majority.", schema: {type: boolean}}
        - $ref: "#/components/parameters/csrf"
      responses:
        "200": {description: The group has started. The other instances copy this one's data., content: {application/json: {schema: {$ref: "#/components/schemas/Replication"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/replication/switchover:
    post:
      operationId: switchOver
      summary: Have a standby take over
      parameters:
        - {name: to, in: query, description: The instance. The default is the one that is most up to date., schema: {type: string}}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses:
        "202": {description: The switchover has begun., content: {application/json: {schema: {type: object, properties: {to: {type: string}}}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/status:
    get:
      operationId: status
      summary: The queue manager and its clusters at a glance
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {description: The status., content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/mqsc:
    post:
      operationId: runMQSC
      summary: Run one MQSC command
      parameters:
        - {name: line, in: query, description: The line of a script on which the command starts., schema: {type: integer, minimum: 1, default: 1}}
        - name: Ferry-Script
          in: header
          description: Another command follows at once, so a change to a cluster queue need not wait for the other members.
          schema: {type: string, enum: [continues]}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      requestBody: {$ref: "#/components/requestBodies/TextBody"}
      responses:
        "200":
          description: The result. A command that failed has a reason other than 0.
          content: {application/json: {schema: {$ref: "#/components/schemas/MQSCResult"}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/mqsc/split:
    post:
      operationId: splitMQSC
      summary: Split an MQSC script into its commands, and run none
      description: The script is read as `ferry mqsc` reads it. Send each command's text and line to /v1/mqsc.
      parameters: [$ref: "#/components/parameters/csrf"]
      requestBody: {$ref: "#/components/requestBodies/TextBody"}
      responses:
        "200":
          description: The commands up to the end of the script, or to END, EXIT or QUIT.
          content:
            application/json:
              schema:
                type: object
                required: [commands]
                properties:
                  commands: {type: array, items: {type: object, required: [line, text], properties: {line: {type: integer}, text: {type: string}}}}
                  unreadable: {type: string, description: Why the script cannot be read beyond these commands.}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/dump:
    get:
      operationId: dump
      summary: The definitions as an MQSC script that restores them, or as a configuration file
      parameters:
        - {name: brief, in: query, description: Leave out whatever is the same as on a new queue manager., schema: {type: boolean}}
        - {name: definitions_only, in: query, description: "Leave out START, STOP and SUSPEND.", schema: {type: boolean}}
        - {name: format, in: query, description: "With hcl, a configuration file whose plan is empty, with environment variables in place of secrets. That needs the role admin.", schema: {type: string, enum: [mqsc, hcl], default: mqsc}}
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {$ref: "#/components/responses/TextAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}

  /v1/queues/{queue}/clear:
    parameters: [$ref: "#/components/parameters/queue_name"]
    post:
      operationId: clearQueue
      summary: Discard a local queue's messages
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses:
        "204": {$ref: "#/components/responses/DoneAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}/trigger:
    parameters: [$ref: "#/components/parameters/queue_name"]
    post:
      operationId: triggerQueue
      summary: Trigger a queue again if it holds enough messages, and turn a DEPTH trigger back on
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses:
        "204": {$ref: "#/components/responses/DoneAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}

  /v1/queues/{queue}/depth:
    parameters: [$ref: "#/components/parameters/queue_name"]
    get:
      operationId: showDepth
      summary: Count a queue's messages, on each of its instances and in total
      parameters:
        - $ref: "#/components/parameters/all_instances"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: The counts., content: {application/json: {schema: {$ref: "#/components/schemas/Depth"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}/messages:
    parameters: [$ref: "#/components/parameters/queue_name"]
    get:
      operationId: browse
      summary: Browse messages
      parameters:
        - $ref: "#/components/parameters/selector"
        - {name: max, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: cursor, in: query, description: Continue after an earlier page., schema: {type: string}}
        - $ref: "#/components/parameters/message_id"
        - $ref: "#/components/parameters/correlation_id"
        - $ref: "#/components/parameters/correlation_text"
        - $ref: "#/components/parameters/group_id"
        - $ref: "#/components/parameters/lease"
        - $ref: "#/components/parameters/all_instances"
        - $ref: "#/components/parameters/preview"
        - $ref: "#/components/parameters/relay"
      responses:
        "200":
          description: A page. An empty page means that the browse has reached the end of the queue.
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    post:
      operationId: put
      summary: Put one message, or a batch that is put whole or not at all
      parameters:
        - $ref: "#/components/parameters/qmgr_name"
        - {name: bind, in: query, description: "Open the queue once for the batch, not once for each message.", schema: {type: boolean}}
        - $ref: "#/components/parameters/expiry"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/unit"
        - $ref: "#/components/parameters/xid"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/relay"
        - $ref: "#/components/parameters/csrf"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - $ref: "#/components/schemas/Message"
                - $ref: "#/components/schemas/Batch"
      responses:
        "200": {$ref: "#/components/responses/PutAnswer"}
        "201": {$ref: "#/components/responses/PutAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}/messages/raw:
    parameters: [$ref: "#/components/parameters/queue_name"]
    post:
      operationId: putRaw
      summary: Put the request's body as one message
      parameters:
        - $ref: "#/components/parameters/qmgr_name"
        - $ref: "#/components/parameters/expiry"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/unit"
        - $ref: "#/components/parameters/xid"
        - $ref: "#/components/parameters/key"
        - {name: persistence, in: query, schema: {$ref: "#/components/schemas/Persistence"}}
        - {name: priority, in: query, schema: {type: integer, minimum: 0, maximum: 9}}
        - $ref: "#/components/parameters/correlation_id"
        - $ref: "#/components/parameters/correlation_text"
        - {name: reply_to_queue, in: query, schema: {type: string}}
        - {name: reply_to_qmgr, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/csrf"
      requestBody: {$ref: "#/components/requestBodies/BytesBody"}
      responses:
        "200": {$ref: "#/components/responses/PutAnswer"}
        "201": {$ref: "#/components/responses/PutAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}/messages/{stored_id}:
    parameters: [$ref: "#/components/parameters/queue_name", $ref: "#/components/parameters/storedIDInPath"]
    get:
      operationId: showMessage
      summary: Read one stored message, and leave it on its queue
      description: 404 with reason 2033 says that it has gone or expired, and 409 with 2042 that it is held or in doubt.
      parameters: [$ref: "#/components/parameters/lease", $ref: "#/components/parameters/relay"]
      responses:
        "200": {description: The message., content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    delete:
      operationId: removeMessage
      summary: Remove one stored message, and no other with its message id
      description: 404 with reason 2033 says that it has gone or expired, and 409 with 2042 that it is held or in doubt.
      parameters: [$ref: "#/components/parameters/lease", $ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses:
        "204": {$ref: "#/components/responses/DoneAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}/messages/{stored_id}/raw:
    parameters: [$ref: "#/components/parameters/queue_name", $ref: "#/components/parameters/storedIDInPath"]
    get:
      operationId: showMessageRaw
      summary: Download one stored message's body, and leave the message on its queue
      parameters: [$ref: "#/components/parameters/lease"]
      responses:
        "200":
          description: The body. A content type that a browser might run is replaced by application/octet-stream.
          headers:
            Ferry-Message-Id: {required: true, schema: {$ref: "#/components/schemas/ID"}}
            Ferry-Content-Type: {description: The message's own content type., schema: {type: string}}
          content: {"*/*": {}, application/octet-stream: {schema: {$ref: "#/components/schemas/Bytes"}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}/resolve:
    parameters: [$ref: "#/components/parameters/queue_name"]
    post:
      operationId: resolve
      summary: Check that a put would find the queue, here or elsewhere, and put nothing
      parameters:
        - $ref: "#/components/parameters/qmgr_name"
        - $ref: "#/components/parameters/csrf"
      responses:
        "204": {$ref: "#/components/responses/DoneAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}

  /v1/queues/{queue}/get:
    parameters: [$ref: "#/components/parameters/queue_name"]
    post:
      operationId: get
      summary: Get messages
      description: >-
        Without hold or unit the messages are removed once the client has received the answer. The User-Agent header names the
        consumer in /v1/connections, where an optional Ferry-Client header, with any value, tells it from others like it.
        A get whose connection an administrator has stopped is refused with reason 2009.
      parameters:
        - $ref: "#/components/parameters/selector"
        - {name: max, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1}}
        - {name: whole_group, in: query, description: "In place of max: get the first complete group, in sequence order.", schema: {type: boolean}}
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/message_id"
        - $ref: "#/components/parameters/correlation_id"
        - $ref: "#/components/parameters/correlation_text"
        - $ref: "#/components/parameters/group_id"
        - $ref: "#/components/parameters/hold"
        - $ref: "#/components/parameters/unit"
        - $ref: "#/components/parameters/xid"
        - $ref: "#/components/parameters/lease"
        - $ref: "#/components/parameters/csrf"
      responses:
        "200":
          description: The messages, if any came.
          content: {application/json: {schema: {$ref: "#/components/schemas/Got"}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}/get/raw:
    parameters: [$ref: "#/components/parameters/queue_name"]
    post:
      operationId: getRaw
      summary: Get one message as the answer's body
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/wait"
        - $ref: "#/components/parameters/message_id"
        - $ref: "#/components/parameters/correlation_id"
        - $ref: "#/components/parameters/correlation_text"
        - $ref: "#/components/parameters/group_id"
        - $ref: "#/components/parameters/hold"
        - $ref: "#/components/parameters/unit"
        - $ref: "#/components/parameters/xid"
        - $ref: "#/components/parameters/lease"
        - $ref: "#/components/parameters/csrf"
      responses:
        "200":
          description: The message's body.
          headers:
            Ferry-Message-Id: {required: true, schema: {$ref: "#/components/schemas/ID"}}
            Ferry-Correlation-Id: {schema: {$ref: "#/components/schemas/ID"}}
            Ferry-Reply-To-Queue: {schema: {type: string}}
            Ferry-Reply-To-Qmgr: {schema: {type: string}}
            Ferry-Backout-Count: {required: true, schema: {type: integer}}
            Ferry-Redelivered: {required: true, schema: {type: boolean}}
            Ferry-Hold: {schema: {type: string}}
          content: {"*/*": {}, application/octet-stream: {schema: {$ref: "#/components/schemas/Bytes"}}}
        "204": {description: No message came.}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}/dynamic:
    parameters: [$ref: "#/components/parameters/queue_name"]
    post:
      operationId: createDynamic
      summary: Make a queue from this model; a temporary one lasts as long as its lease
      parameters:
        - {name: name, in: query, description: A * at the end stands for a unique suffix., schema: {type: string, default: AMQ.*}}
        - $ref: "#/components/parameters/lease_timeout"
        - $ref: "#/components/parameters/csrf"
      responses:
        "201": {$ref: "#/components/responses/OpenQueueAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}/exclusive:
    parameters: [$ref: "#/components/parameters/queue_name"]
    post:
      operationId: openExclusive
      summary: Open a queue for exclusive input; only gets that name the lease are served
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/lease_timeout"
        - $ref: "#/components/parameters/csrf"
      responses:
        "201": {$ref: "#/components/responses/OpenQueueAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}

  /v1/queues/{queue}/save:
    parameters: [$ref: "#/components/parameters/queue_name"]
    get:
      operationId: save
      summary: The messages of a local queue, as a file for load. They stay on the queue.
      parameters:
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/transfer_stored_ids"
        - $ref: "#/components/parameters/transfer_message_ids"
        - $ref: "#/components/parameters/correlation_id"
        - $ref: "#/components/parameters/correlation_text"
        - $ref: "#/components/parameters/group_id"
        - $ref: "#/components/parameters/transfer_count"
        - $ref: "#/components/parameters/relay"
      responses:
        "200":
          description: A file of messages, in lines of JSON. If the save fails half-way, the connection is broken and the file has no end record.
          content: {application/x-ndjson: {}, application/octet-stream: {schema: {$ref: "#/components/schemas/Bytes"}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}/load:
    parameters: [$ref: "#/components/parameters/queue_name"]
    post:
      operationId: load
      summary: Put the messages of a saved file
      description: >-
        The whole file is checked first. Messages that were loaded to this queue before are left out, so the request can be repeated.
        It is not relayed. If the file was saved on another queue manager and the queue is a cluster or remote queue, the header
        Ferry-Member must name the queue manager that is called.
      parameters:
        - $ref: "#/components/parameters/qmgr_name"
        - {name: edited, in: query, description: Accept a file that was edited on purpose., schema: {type: boolean}}
        - {name: again, in: query, description: Any name for a further load of the same file. A repeat gives the same name., schema: {type: string}}
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/transfer_stored_ids"
        - $ref: "#/components/parameters/transfer_message_ids"
        - $ref: "#/components/parameters/correlation_id"
        - $ref: "#/components/parameters/correlation_text"
        - $ref: "#/components/parameters/group_id"
        - $ref: "#/components/parameters/transfer_count"
        - $ref: "#/components/parameters/strip_header"
        - $ref: "#/components/parameters/progress"
        - $ref: "#/components/parameters/csrf"
      requestBody: {required: true, content: {application/octet-stream: {schema: {type: string, format: binary}}}}
      responses:
        "200": {$ref: "#/components/responses/TransferAnswer"}
        default: {$ref: "#/components/responses/TransferStoppedAnswer"}
  /v1/queues/{queue}/move:
    parameters: [$ref: "#/components/parameters/queue_name"]
    post:
      operationId: move
      summary: Move messages of a local queue to another queue, each exactly once
      parameters:
        - {name: to, in: query, required: true, schema: {type: string}}
        - {name: to_qmgr, in: query, schema: {type: string}}
        - {name: Idempotency-Key, in: header, description: A repeat with the same key goes on where the move stopped., schema: {type: string, maxLength: 128}}
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/transfer_stored_ids"
        - $ref: "#/components/parameters/transfer_message_ids"
        - $ref: "#/components/parameters/correlation_id"
        - $ref: "#/components/parameters/correlation_text"
        - $ref: "#/components/parameters/group_id"
        - $ref: "#/components/parameters/transfer_count"
        - $ref: "#/components/parameters/strip_header"
        - $ref: "#/components/parameters/progress"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {$ref: "#/components/responses/TransferAnswer"}
        default: {$ref: "#/components/responses/TransferStoppedAnswer"}
  /v1/publish:
    post:
      operationId: publish
      summary: Publish one message, or a batch that is published whole or not at all
      parameters:
        - $ref: "#/components/parameters/topic_string"
        - $ref: "#/components/parameters/retain"
        - $ref: "#/components/parameters/local"
        - $ref: "#/components/parameters/expiry"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/unit"
        - $ref: "#/components/parameters/xid"
        - $ref: "#/components/parameters/key"
        - $ref: "#/components/parameters/relay"
        - $ref: "#/components/parameters/csrf"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              anyOf:
                - $ref: "#/components/schemas/Message"
                - $ref: "#/components/schemas/Batch"
      responses:
        "200": {$ref: "#/components/responses/PutAnswer"}
        "201": {$ref: "#/components/responses/PutAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/publish/raw:
    post:
      operationId: publishRaw
      summary: Publish the request's body as one message
      parameters:
        - $ref: "#/components/parameters/topic_string"
        - $ref: "#/components/parameters/retain"
        - $ref: "#/components/parameters/local"
        - $ref: "#/components/parameters/expiry"
        - $ref: "#/components/parameters/delay"
        - $ref: "#/components/parameters/unit"
        - $ref: "#/components/parameters/xid"
        - $ref: "#/components/parameters/key"
        - {name: persistence, in: query, schema: {$ref: "#/components/schemas/Persistence"}}
        - {name: priority, in: query, schema: {type: integer, minimum: 0, maximum: 9}}
        - $ref: "#/components/parameters/correlation_id"
        - $ref: "#/components/parameters/correlation_text"
        - {name: reply_to_queue, in: query, schema: {type: string}}
        - {name: reply_to_qmgr, in: query, schema: {type: string}}
        - $ref: "#/components/parameters/csrf"
      requestBody: {$ref: "#/components/requestBodies/BytesBody"}
      responses:
        "200": {$ref: "#/components/responses/PutAnswer"}
        "201": {$ref: "#/components/responses/PutAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/subscribe:
    post:
      operationId: stream
      summary: Subscribe, and stream the publications
      description: >
        Each line is a JSON object with "messages". That list is empty in the first line, and after 15 s of silence. A line with a "hold"
        must be acknowledged before the next comes. A last line with "error" says why the stream has ended.
      parameters:
        - $ref: "#/components/parameters/topic_string"
        - $ref: "#/components/parameters/by_char"
        - $ref: "#/components/parameters/subscription_name"
        - $ref: "#/components/parameters/durable"
        - $ref: "#/components/parameters/shared"
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/new_only"
        - $ref: "#/components/parameters/subscription_expiry"
        - {name: max, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: hold, in: query, description: "Hold each batch for this long. A durable subscription's batches are always held, by default for 30s.", schema: {type: string}}
        - $ref: "#/components/parameters/csrf"
      responses:
        "200": {description: The stream., content: {application/x-ndjson: {}, application/octet-stream: {schema: {$ref: "#/components/schemas/Bytes"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/watch:
    post:
      operationId: watch
      summary: Read the latest publications, without a subscription
      description: >
        The first request starts a watch, which ends when it has not been read for 90 s. A watch keeps the latest 200 publications,
        within 8 MiB, and never holds up a publisher. The answer comes at once, and a request can be repeated.
      parameters:
        - $ref: "#/components/parameters/topic_string"
        - $ref: "#/components/parameters/by_char"
        - $ref: "#/components/parameters/selector"
        - {name: cursor, in: query, description: "That of the last answer. Without it, the watch is read from now on.", schema: {type: string}}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: What was published after the cursor., content: {application/json: {schema: {$ref: "#/components/schemas/Watched"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/retained:
    get:
      operationId: listRetained
      summary: Read the retained publications
      parameters:
        - $ref: "#/components/parameters/topic_string"
        - $ref: "#/components/parameters/by_char"
        - {name: max, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: cursor, in: query, description: "Continue after an earlier page.", schema: {type: string}}
        - $ref: "#/components/parameters/relay"
      responses:
        "200":
          description: A page, in order of topic.
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    delete:
      operationId: deleteRetained
      summary: Delete retained publications
      parameters:
        - $ref: "#/components/parameters/topic_string"
        - $ref: "#/components/parameters/by_char"
        - $ref: "#/components/parameters/local"
        - {name: stored_id, in: query, description: "Delete only the publication that was read with this id, and none that has replaced it.", schema: {type: string}}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses:
        "204": {$ref: "#/components/responses/DoneAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}

  /v1/dead-letters:
    get:
      operationId: listDeadLetters
      summary: Browse a selection of dead letters
      parameters:
        - $ref: "#/components/parameters/preview"
        - {name: max, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: cursor, in: query, description: Continue after an earlier page., schema: {type: string}}
        - $ref: "#/components/parameters/dead_queue"
        - $ref: "#/components/parameters/stored_ids"
        - $ref: "#/components/parameters/message_ids"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/destination"
        - $ref: "#/components/parameters/destination_qmgr"
        - $ref: "#/components/parameters/no_header"
        - $ref: "#/components/parameters/counted"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: A page., content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/dead-letters/counts:
    get:
      operationId: countDeadLetters
      summary: Count the dead letters by reason and destination
      parameters:
        - $ref: "#/components/parameters/dead_queue"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/destination"
        - $ref: "#/components/parameters/destination_qmgr"
        - $ref: "#/components/parameters/no_header"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: The counts., content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetterCounts"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/dead-letters/retry:
    post:
      operationId: retryDeadLetters
      summary: Put each selected dead letter to its original destination
      parameters:
        - $ref: "#/components/parameters/dead_queue"
        - $ref: "#/components/parameters/stored_ids"
        - $ref: "#/components/parameters/message_ids"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/destination"
        - $ref: "#/components/parameters/destination_qmgr"
        - $ref: "#/components/parameters/no_header"
        - $ref: "#/components/parameters/counted"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {$ref: "#/components/responses/TallyAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/dead-letters/forward:
    post:
      operationId: forwardDeadLetters
      summary: Move the selected dead letters to another queue
      parameters:
        - {name: to, in: query, required: true, schema: {type: string}}
        - {name: to_qmgr, in: query, schema: {type: string}}
        - {name: strip_header, in: query, description: Remove the dead-letter header., schema: {type: boolean}}
        - $ref: "#/components/parameters/dead_queue"
        - $ref: "#/components/parameters/stored_ids"
        - $ref: "#/components/parameters/message_ids"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/destination"
        - $ref: "#/components/parameters/destination_qmgr"
        - $ref: "#/components/parameters/no_header"
        - $ref: "#/components/parameters/counted"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {$ref: "#/components/responses/TallyAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/dead-letters/discard:
    post:
      operationId: discardDeadLetters
      summary: Delete the selected dead letters
      parameters:
        - $ref: "#/components/parameters/dead_queue"
        - $ref: "#/components/parameters/stored_ids"
        - $ref: "#/components/parameters/message_ids"
        - $ref: "#/components/parameters/reason"
        - $ref: "#/components/parameters/destination"
        - $ref: "#/components/parameters/destination_qmgr"
        - $ref: "#/components/parameters/no_header"
        - $ref: "#/components/parameters/counted"
        - $ref: "#/components/parameters/all"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {$ref: "#/components/responses/TallyAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/dead-letters/run:
    post:
      operationId: runDeadLetterRules
      summary: Apply a runmqdlq rules table, for as long as the request lasts
      parameters:
        - $ref: "#/components/parameters/dead_queue"
        - {name: once, in: query, description: Deal only with the messages that are there at the start., schema: {type: boolean}}
        - $ref: "#/components/parameters/csrf"
      requestBody: {$ref: "#/components/requestBodies/TextBody"}
      responses:
        "200": {$ref: "#/components/responses/TallyAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}

  /v1/leases/{id}/release:
    parameters: [$ref: "#/components/parameters/id_in_path"]
    post:
      operationId: releaseLease
      summary: End the lease, and delete its temporary queue; safe to repeat
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "200": {$ref: "#/components/responses/StateAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/leases/{id}/extend:
    parameters: [$ref: "#/components/parameters/id_in_path"]
    post:
      operationId: extendLease
      summary: Restart the lease's time-out
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "200": {$ref: "#/components/responses/StateAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/holds/{id}/ack:
    parameters: [$ref: "#/components/parameters/id_in_path"]
    post:
      operationId: ackHold
      summary: Remove the held messages; safe to repeat
      parameters:
        - {name: count, in: query, description: "Remove only this many messages, from the first, and release the rest.", schema: {type: integer, minimum: 1}}
        - $ref: "#/components/parameters/failed"
        - $ref: "#/components/parameters/seen"
        - $ref: "#/components/parameters/csrf"
      responses:
        "200": {$ref: "#/components/responses/StateAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/holds/{id}/release:
    parameters: [$ref: "#/components/parameters/id_in_path"]
    post:
      operationId: releaseHold
      summary: Return the held messages to their places; safe to repeat
      parameters:
        - $ref: "#/components/parameters/failed"
        - $ref: "#/components/parameters/seen"
        - $ref: "#/components/parameters/csrf"
      responses:
        "200": {$ref: "#/components/responses/StateAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/holds/{id}/extend:
    parameters: [$ref: "#/components/parameters/id_in_path"]
    post:
      operationId: extendHold
      summary: Restart the hold's time-out
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "200": {$ref: "#/components/responses/StateAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/units:
    post:
      operationId: beginUnit
      summary: Begin a unit of work
      parameters:
        - {name: timeout, in: query, description: "Back it out if it goes unused for this long: 30s unless given, and 1h at most.", schema: {$ref: "#/components/schemas/Duration"}}
        - {name: databases, in: query, description: "Makes it a global unit, with a branch in each of these databases of the configuration file, separated by commas.", schema: {type: string}}
        - $ref: "#/components/parameters/csrf"
      responses:
        "201": {$ref: "#/components/responses/StateAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/units/{id}/commit:
    parameters: [$ref: "#/components/parameters/id_in_path"]
    post:
      operationId: commitUnit
      summary: Commit; safe to repeat
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "200": {$ref: "#/components/responses/StateAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/units/{id}/backout:
    parameters: [$ref: "#/components/parameters/id_in_path"]
    post:
      operationId: backoutUnit
      summary: Back out; safe to repeat
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "200": {$ref: "#/components/responses/StateAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/units/{id}/extend:
    parameters: [$ref: "#/components/parameters/id_in_path"]
    post:
      operationId: extendUnit
      summary: Restart the unit's time-out
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "200": {$ref: "#/components/responses/StateAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}

  /v1/transactions:
    get:
      operationId: listTransactions
      summary: The distributed transactions that are not finished
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {description: The list., content: {application/json: {schema: {$ref: "#/components/schemas/Transactions"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/transactions/{unit}:
    parameters: [{name: unit, in: path, required: true, schema: {type: string}}]
    delete:
      operationId: forgetDecision
      summary: Drop a decision that waits for a database that will never return
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses:
        "200": {description: The transactions that remain., content: {application/json: {schema: {$ref: "#/components/schemas/Transactions"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/xa:
    get:
      operationId: xaRecover
      summary: The caller's branches that are prepared, or that an operator has decided
      responses:
        "200":
          description: The list.
          content: {application/json: {schema: {type: object, properties: {branches: {type: array, items: {$ref: "#/components/schemas/BranchStatus"}}}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/xa/{xid}/start:
    parameters: [{$ref: "#/components/parameters/xidInPath"}]
    post:
      operationId: xaStart
      summary: Start a branch, or join or resume it
      parameters:
        - {name: flag, in: query, schema: {type: string, enum: [join, resume]}}
        - {name: timeout, in: query, description: How long it may go unused until it is prepared., schema: {type: string, default: 5m}}
        - $ref: "#/components/parameters/csrf"
      responses:
        "200": {description: The branch., content: {application/json: {schema: {$ref: "#/components/schemas/BranchStatus"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/xa/{xid}/end:
    parameters: [{$ref: "#/components/parameters/xidInPath"}]
    post:
      operationId: xaEnd
      summary: End the work in a branch
      parameters:
        - {name: flag, in: query, schema: {type: string, enum: [suspend, fail]}}
        - $ref: "#/components/parameters/csrf"
      responses:
        "200": {description: The branch., content: {application/json: {schema: {$ref: "#/components/schemas/BranchStatus"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/xa/{xid}/prepare:
    parameters: [{$ref: "#/components/parameters/xidInPath"}]
    post:
      operationId: xaPrepare
      summary: Prepare a branch; its state becomes prepared or read_only
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "200": {description: The branch., content: {application/json: {schema: {$ref: "#/components/schemas/BranchStatus"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/xa/{xid}/commit:
    parameters: [{$ref: "#/components/parameters/xidInPath"}]
    post:
      operationId: xaCommit
      summary: Commit
      parameters:
        - {name: one_phase, in: query, schema: {type: boolean}}
        - $ref: "#/components/parameters/csrf"
      responses:
        "200": {description: The branch., content: {application/json: {schema: {$ref: "#/components/schemas/BranchStatus"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/xa/{xid}/rollback:
    parameters: [{$ref: "#/components/parameters/xidInPath"}]
    post:
      operationId: xaRollback
      summary: Roll back
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "200": {description: The branch., content: {application/json: {schema: {$ref: "#/components/schemas/BranchStatus"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/xa/{xid}/forget:
    parameters: [{$ref: "#/components/parameters/xidInPath"}]
    post:
      operationId: xaForget
      summary: Drop the record of an operator's decision
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses:
        "200": {description: The branch., content: {application/json: {schema: {$ref: "#/components/schemas/BranchStatus"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/xa/{xid}/decide:
    parameters: [{$ref: "#/components/parameters/xidInPath"}]
    post:
      operationId: xaDecide
      summary: Commit or roll back a branch in place of its transaction manager
      parameters:
        - {name: outcome, in: query, required: true, schema: {type: string, enum: [commit, rollback]}}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: The branch., content: {application/json: {schema: {$ref: "#/components/schemas/BranchStatus"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}


  /v1/clusters/{cluster}:
    parameters: [$ref: "#/components/parameters/cluster_name"]
    get:
      operationId: showCluster
      summary: Role, Raft state, members and warnings
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {description: The cluster., content: {application/json: {schema: {$ref: "#/components/schemas/Cluster"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/definitions:
    parameters: [$ref: "#/components/parameters/cluster_name"]
    post:
      operationId: changeSharedDefinitions
      summary: Change several shared definitions, all or none
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [edits]
              properties:
                edits: {type: array, items: {$ref: "#/components/schemas/SharedEdit"}}
                more_to_come: {type: boolean, description: Do not wait for the members to make their instances.}
      responses:
        "200":
          description: An outcome for each edit.
          content: {application/json: {schema: {type: object, required: [outcomes], properties: {outcomes: {type: array, items: {$ref: "#/components/schemas/SharedOutcome"}}}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/members/{member}/suspend:
    parameters: [$ref: "#/components/parameters/cluster_name", $ref: "#/components/parameters/member_name"]
    post:
      operationId: suspendMember
      summary: Make the cluster route around a member, which must be running
      parameters: [$ref: "#/components/parameters/mode", $ref: "#/components/parameters/csrf"]
      responses:
        "204": {$ref: "#/components/responses/DoneAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/members/{member}/resume:
    parameters: [$ref: "#/components/parameters/cluster_name", $ref: "#/components/parameters/member_name"]
    post:
      operationId: resumeMember
      summary: End a suspension or a drain
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "204": {$ref: "#/components/responses/DoneAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/members/{member}/force-remove:
    parameters: [$ref: "#/components/parameters/cluster_name", $ref: "#/components/parameters/member_name"]
    post:
      operationId: forceRemoveMember
      summary: Take a member and its queues out of the cluster
      parameters:
        - {name: keep_queues, in: query, description: "Leave the member's queues in the cluster, as QUEUES(NO) does.", schema: {type: boolean}}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses:
        "204": {$ref: "#/components/responses/DoneAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/members/{member}/drain:
    parameters: [$ref: "#/components/parameters/cluster_name", $ref: "#/components/parameters/member_name"]
    post:
      operationId: startDrain
      summary: Suspend a member, and hand its messages to other queue instances until it is resumed
      parameters: [$ref: "#/components/parameters/csrf"]
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Drain"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    get:
      operationId: showDrain
      summary: Whether a member is safe to stop
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Drain"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/members/{member}/queues:
    parameters: [$ref: "#/components/parameters/cluster_name", $ref: "#/components/parameters/member_name"]
    get:
      operationId: showMemberQueues
      summary: The queues that one member shares, as members ask each other for /v1/queue-totals
      description: The member is named by its QMID. It gives its own figures. A full repository also lists another member's queues, without figures.
      parameters:
        - {name: known, in: query, description: "The digest of an earlier answer. If it is still right, the queues are left out.", schema: {type: string}}
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/MemberQueues"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/members/{member}/ties:
    parameters: [$ref: "#/components/parameters/cluster_name", $ref: "#/components/parameters/member_name"]
    get:
      operationId: showTies
      summary: The messages and open handles that this queue manager still has for a member
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Ties"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/members/{member}/leave:
    parameters: [$ref: "#/components/parameters/cluster_name", $ref: "#/components/parameters/member_name"]
    post:
      operationId: leaveCluster
      summary: Take a drained member out of the cluster permanently
      parameters:
        - {name: ignore_unreachable, in: query, description: "Do not wait for members that cannot be asked.", schema: {type: boolean}}
        - $ref: "#/components/parameters/csrf"
      responses:
        "204": {$ref: "#/components/responses/DoneAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}/route:
    parameters: [$ref: "#/components/parameters/queue_name"]
    get:
      operationId: explainRoute
      summary: Where the next put would go, hop by hop, and why
      parameters:
        - $ref: "#/components/parameters/qmgr_name"
        - {name: via, in: query, description: "Set by a queue manager that passes the question on.", schema: {type: string}}
        - {name: from_cluster, in: query, description: "Set by a queue manager that passes the question on.", schema: {type: boolean}}
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Route"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/trace/{id}:
    parameters: [$ref: "#/components/parameters/id_in_path"]
    get:
      operationId: traceMessage
      summary: Where a message is or went. The id is 48 hexadecimal digits, or an AMQP or JMS id.
      parameters:
        - {name: by, in: query, description: "With correlation_id, the messages that have the id as their correlation id are found too.", schema: {type: string, enum: [message_id, correlation_id]}}
        - {name: via, in: query, description: "Set by a queue manager that passes the question on.", schema: {type: string}}
        - {name: covered, in: query, description: "Set by a queue manager that passes the question on.", schema: {type: string}}
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Trace"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/events:
    get:
      operationId: listEvents
      summary: The latest events, or those after a cursor
      description: The queue manager remembers the last 10,000 events since its start. To follow them, repeat the request with the answer's cursor and a wait.
      parameters:
        - {name: cursor, in: query, description: "The cursor of an earlier answer, or `oldest`. Without it, the answer has the latest events.", schema: {type: string}}
        - {name: kind, in: query, description: "Kinds such as queue/full, or groups such as queue, with commas between them.", schema: {type: string}}
        - {name: object, in: query, description: "The name of the queue, channel, member or other object. It may end in *.", schema: {type: string}}
        - {name: max, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - {name: wait, in: query, description: "How long to wait for an event if there is none, up to 5m.", schema: {$ref: "#/components/schemas/Duration"}}
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: "The events, oldest first.", content: {application/json: {schema: {$ref: "#/components/schemas/EventPage"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/history:
    get:
      operationId: getHistory
      summary: The last hour of depths and traffic, of queues, channels or the whole queue manager
      description: Without queues or channels, the answer is about the queue manager. A request may name 20 objects, or 200 for a period of up to 5m.
      parameters:
        - {name: queues, in: query, description: "Names of local queues, with commas between them.", schema: {type: string}}
        - {name: channels, in: query, description: "Names of channels between queue managers, with commas between them.", schema: {type: string}}
        - {name: period, in: query, description: "How far back to go; 1h, which is the most, unless given.", schema: {$ref: "#/components/schemas/Duration"}}
        - {name: cursor, in: query, description: "The cursor of an earlier answer, to get only what has been added since.", schema: {type: string}}
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/doctor:
    get:
      operationId: doctor
      summary: The problems of this queue manager and of the members of its clusters
      parameters:
        - {name: local, in: query, description: "Leave the other members out.", schema: {type: boolean}}
        - {name: age, in: query, description: "How long messages may wait for a channel that shows no fault; 1m unless given.", schema: {$ref: "#/components/schemas/Duration"}}
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Diagnosis"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}

  # Objects, records and lists all behave alike, so their operations share parameters and responses through anchors.
  /v1/attributes:
    get:
      operationId: listAttributes
      summary: The attributes of each type of object, with their kinds, ranges and defaults
      parameters: &list
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/page_size"
        - $ref: "#/components/parameters/page_cursor"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/AttributeList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/qmgr:
    get:
      operationId: showQMgr
      summary: The queue manager's own attributes and state
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {$ref: "#/components/responses/QMgrAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    put:
      operationId: setQMgr
      summary: Set some attributes, and leave the others alone
      parameters: &conditional
        - $ref: "#/components/parameters/if_match"
        - $ref: "#/components/parameters/if_none_match"
        - $ref: "#/components/parameters/conditional"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses:
        "200": {$ref: "#/components/responses/QMgrAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/qmgr/ping:
    post:
      operationId: pingQMgr
      summary: Check that the queue manager takes commands
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses: &done
        "204": {$ref: "#/components/responses/DoneAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/qmgr/refresh-security:
    post:
      operationId: refreshSecurity
      summary: Read the certificates again, or forget what the LDAP directory has said
      parameters:
        - {name: type, in: query, description: "With ssl it is the certificates.", schema: {type: string, enum: [authserv, connauth, ssl]}}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses: *done
  /v1/qmgr/refresh-proxies:
    post:
      operationId: refreshProxies
      summary: Send the proxy subscriptions to the other queue managers again
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses: *done
  /v1/qmgr/reset-hierarchy:
    post:
      operationId: resetHierarchy
      summary: Drop the publish/subscribe link to a parent or a child
      parameters:
        - {name: parent, in: query, description: "The parent's name.", schema: {type: string}}
        - {name: child, in: query, description: "The child's name.", schema: {type: string}}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses: *done
  /v1/qmgr/start-channel-initiator:
    post:
      operationId: startChannelInitiator
      summary: Succeed as START CHINIT does, since the initiator always runs
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses: *done
  /v1/queues:
    get:
      operationId: listQueues
      summary: List queues
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/page_size"
        - $ref: "#/components/parameters/page_cursor"
        - $ref: "#/components/parameters/relay"
        - {name: type, in: query, schema: {$ref: "#/components/schemas/QueueType"}}
        - {name: system, in: query, description: "Whether SYSTEM queues are listed even if they are empty.", schema: {type: boolean, default: true}}
        - {name: order, in: query, description: "With depth it is the same as sort=-depth.", schema: {type: string, enum: [name, depth]}}
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/QueueList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queue-totals:
    get:
      operationId: listQueueTotals
      summary: List the queues here and in the clusters, with one row for all the instances of a cluster queue
      description: The other members' figures come from a survey that all callers share for 1 to 4 seconds. Only a caller who may display the queue manager gets missed and incomplete.
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/page_size"
        - $ref: "#/components/parameters/page_cursor"
        - $ref: "#/components/parameters/relay"
        - {name: local, in: query, description: "Ask no other member, and count only what is here.", schema: {type: boolean}}
        - {name: system, in: query, description: "Whether SYSTEM queues are listed even if they are empty.", schema: {type: boolean, default: true}}
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/QueueTotalList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/queues/{queue}:
    parameters: [$ref: "#/components/parameters/queue_name"]
    get:
      operationId: showQueue
      summary: A queue's attributes and state
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {$ref: "#/components/responses/QueueAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    put:
      operationId: setQueue
      summary: Create a queue, or set some of its attributes
      description: A new queue is local unless its type is remote, alias or model.
      parameters:
        - $ref: "#/components/parameters/replace"
        - {name: force, in: query, description: "Change its usage or its sharing even while it is in use.", schema: {type: boolean}}
        - $ref: "#/components/parameters/if_match"
        - $ref: "#/components/parameters/if_none_match"
        - $ref: "#/components/parameters/conditional"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses:
        "200": {$ref: "#/components/responses/QueueAnswer"}
        "201": {$ref: "#/components/responses/QueueAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    delete:
      operationId: deleteQueue
      summary: Delete a queue
      parameters:
        - {name: purge, in: query, description: "Delete it even if it holds messages.", schema: {type: boolean}}
        - $ref: "#/components/parameters/authority_records"
        - $ref: "#/components/parameters/if_match"
        - $ref: "#/components/parameters/if_none_match"
        - $ref: "#/components/parameters/conditional"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses: *done
  /v1/queues/{queue}/reset-statistics:
    parameters: [$ref: "#/components/parameters/queue_name"]
    post:
      operationId: resetQueueStatistics
      summary: Return the statistics of a local queue, or of those whose names fit a prefix and *, and start them afresh
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses:
        "200":
          description: The statistics of the interval that has ended.
          content: {application/json: {schema: {type: object, required: [queues], properties: {queues: {type: array, items: {$ref: "#/components/schemas/QueueStatistics"}}}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/handles:
    get:
      operationId: listHandles
      summary: Who has each queue open
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/QueueHandleList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/channels:
    get:
      operationId: listChannels
      summary: List the defined channels and the automatic cluster senders
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/ChannelList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/channels/{channel}:
    parameters: [$ref: "#/components/parameters/channel_name"]
    get:
      operationId: showChannel
      summary: A channel's attributes and instances
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {$ref: "#/components/responses/ChannelAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    put:
      operationId: setChannel
      summary: Create a channel, or set some of its attributes
      description: A new channel needs its type. An automatic cluster sender cannot be changed or deleted.
      parameters: &put
        - $ref: "#/components/parameters/replace"
        - $ref: "#/components/parameters/if_match"
        - $ref: "#/components/parameters/if_none_match"
        - $ref: "#/components/parameters/conditional"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses:
        "200": {$ref: "#/components/responses/ChannelAnswer"}
        "201": {$ref: "#/components/responses/ChannelAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    delete:
      operationId: deleteChannel
      summary: Delete a channel
      parameters: *conditional
      responses: *done
  /v1/channels/{channel}/start:
    parameters: [$ref: "#/components/parameters/channel_name"]
    post:
      operationId: startChannel
      summary: Start a channel; safe to repeat
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses: *done
  /v1/channels/{channel}/stop:
    parameters: [$ref: "#/components/parameters/channel_name"]
    post:
      operationId: stopChannel
      summary: Stop a channel; safe to repeat
      parameters:
        - $ref: "#/components/parameters/mode"
        - {name: state, in: query, description: "With inactive, only its connection ends.", schema: {type: string, enum: [stopped, inactive]}}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses: *done
  /v1/channels/{channel}/ping:
    parameters: [$ref: "#/components/parameters/channel_name"]
    post:
      operationId: pingChannel
      summary: Check that a sending channel's partner would accept it
      parameters:
        - {name: data_length, in: query, description: "How many bytes are echoed.", schema: {type: integer, minimum: 16, maximum: 32768}}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses: *done
  /v1/channels/{channel}/reset:
    parameters: [$ref: "#/components/parameters/channel_name"]
    post:
      operationId: resetChannel
      summary: Set a channel's sequence number
      parameters:
        - {name: sequence, in: query, description: "The next number.", schema: {type: integer, minimum: 1, default: 1}}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses: *done
  /v1/channels/{channel}/resolve:
    parameters: [$ref: "#/components/parameters/channel_name"]
    post:
      operationId: resolveChannel
      summary: Settle a batch that is in doubt
      parameters:
        - {name: action, in: query, required: true, description: "What becomes of it.", schema: {type: string, enum: [commit, backout]}}
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses: *done
  /v1/channels/{channel}/check:
    parameters: [$ref: "#/components/parameters/channel_name"]
    get:
      operationId: checkChannel
      summary: What the channel authentication records make of a caller, who has an address and a client user or a queue manager
      parameters:
        - $ref: "#/components/parameters/caller_address"
        - $ref: "#/components/parameters/caller_client_user"
        - $ref: "#/components/parameters/caller_queue_manager"
        - $ref: "#/components/parameters/caller_tls_peer"
        - $ref: "#/components/parameters/caller_tls_issuer"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/ChannelCheck"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/subscriptions:
    get:
      operationId: listSubscriptions
      summary: List subscriptions
      parameters: &listAbout
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/page_size"
        - $ref: "#/components/parameters/page_cursor"
        - $ref: "#/components/parameters/relay"
        - name: about
          in: query
          description: "Only those that apply to this topic or pattern of topics, or that have this text in their names or topic strings."
          schema: {type: string}
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    post:
      operationId: subscribe
      summary: Make a subscription, or find one by its name, and name the queue to get from
      parameters:
        - $ref: "#/components/parameters/topic_string"
        - $ref: "#/components/parameters/by_char"
        - $ref: "#/components/parameters/subscription_name"
        - $ref: "#/components/parameters/durable"
        - $ref: "#/components/parameters/shared"
        - $ref: "#/components/parameters/selector"
        - $ref: "#/components/parameters/new_only"
        - $ref: "#/components/parameters/subscription_expiry"
        - $ref: "#/components/parameters/lease_timeout"
        - $ref: "#/components/parameters/csrf"
      responses:
        "200":
          description: The subscription. A non-durable one lasts as long as its lease.
          content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/subscriptions/{name}:
    parameters: [$ref: "#/components/parameters/object_name"]
    get:
      operationId: showSubscription
      summary: Describe a subscription
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {$ref: "#/components/responses/SubscriptionAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    put:
      operationId: setSubscription
      summary: Define or alter a durable subscription by its attributes
      parameters: *put
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses:
        "200": {$ref: "#/components/responses/SubscriptionAnswer"}
        "201": {$ref: "#/components/responses/SubscriptionAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    delete:
      operationId: unsubscribe
      summary: Delete a subscription, with its managed queue
      parameters:
        - {name: if_empty, in: query, description: "Refuse, with the reason 2055, if publications would be discarded.", schema: {type: boolean}}
        - $ref: "#/components/parameters/if_match"
        - $ref: "#/components/parameters/if_none_match"
        - $ref: "#/components/parameters/conditional"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses: *done
  /v1/proxy-subscriptions:
    get:
      operationId: listProxySubscriptions
      summary: List other queue managers' subscriptions
      parameters: *listAbout
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/ProxySubscriptionList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/client-channels:
    get:
      operationId: listClientChannels
      summary: List client-connection channels
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/ClientChannelList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/client-channels/{name}:
    parameters: [$ref: "#/components/parameters/object_name"]
    get:
      operationId: showClientChannel
      summary: Describe a client-connection channel
      parameters: [$ref: "#/components/parameters/relay"]
      responses: &shownObject
        "200": {$ref: "#/components/responses/ObjectAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    put:
      operationId: setClientChannel
      summary: Create a client-connection channel, or set some of its attributes
      parameters: *put
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses: &storedObject
        "200": {$ref: "#/components/responses/ObjectAnswer"}
        "201": {$ref: "#/components/responses/ObjectAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    delete:
      operationId: deleteClientChannel
      summary: Delete a client-connection channel
      parameters: *conditional
      responses: *done
  /v1/topic-objects:
    get:
      operationId: listTopicObjects
      summary: List topic objects
      parameters: *listAbout
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/TopicObjectList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/topic-objects/{name}:
    parameters: [$ref: "#/components/parameters/object_name"]
    get:
      operationId: showTopicObject
      summary: Describe a topic object
      parameters: [$ref: "#/components/parameters/relay"]
      responses: *shownObject
    put:
      operationId: setTopicObject
      summary: Create a topic object, or set some of its attributes
      parameters: *put
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses: *storedObject
    delete:
      operationId: deleteTopicObject
      summary: Delete a topic object
      parameters: &delete
        - $ref: "#/components/parameters/authority_records"
        - $ref: "#/components/parameters/if_match"
        - $ref: "#/components/parameters/if_none_match"
        - $ref: "#/components/parameters/conditional"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses: *done
  /v1/processes:
    get:
      operationId: listProcesses
      summary: List processes
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/ProcessList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/processes/{name}:
    parameters: [$ref: "#/components/parameters/object_name"]
    get:
      operationId: showProcess
      summary: Describe a process
      parameters: [$ref: "#/components/parameters/relay"]
      responses: *shownObject
    put:
      operationId: setProcess
      summary: Create a process, or set some of its attributes
      parameters: *put
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses: *storedObject
    delete:
      operationId: deleteProcess
      summary: Delete a process
      parameters: *delete
      responses: *done
  /v1/namelists:
    get:
      operationId: listNamelists
      summary: List namelists
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/NamelistList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/namelists/{name}:
    parameters: [$ref: "#/components/parameters/object_name"]
    get:
      operationId: showNamelist
      summary: Describe a namelist
      parameters: [$ref: "#/components/parameters/relay"]
      responses: *shownObject
    put:
      operationId: setNamelist
      summary: Create a namelist, or set some of its attributes
      parameters: *put
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses: *storedObject
    delete:
      operationId: deleteNamelist
      summary: Delete a namelist
      parameters: *delete
      responses: *done
  /v1/comminfos:
    get:
      operationId: listCommInfos
      summary: List communication information objects
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/CommInfoList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/comminfos/{name}:
    parameters: [$ref: "#/components/parameters/object_name"]
    get:
      operationId: showCommInfo
      summary: Describe a communication information object
      parameters: [$ref: "#/components/parameters/relay"]
      responses: *shownObject
    put:
      operationId: setCommInfo
      summary: Create a communication information object, or set some of its attributes
      parameters: *put
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses: *storedObject
    delete:
      operationId: deleteCommInfo
      summary: Delete a communication information object
      parameters: *delete
      responses: *done
  /v1/authinfos:
    get:
      operationId: listAuthInfos
      summary: List authentication information objects
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/AuthInfoList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/authinfos/{name}:
    parameters: [$ref: "#/components/parameters/object_name"]
    get:
      operationId: showAuthInfo
      summary: Describe an authentication information object
      parameters: [$ref: "#/components/parameters/relay"]
      responses: *shownObject
    put:
      operationId: setAuthInfo
      summary: Create an authentication information object, or set some of its attributes
      parameters: *put
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses: *storedObject
    delete:
      operationId: deleteAuthInfo
      summary: Delete an authentication information object
      parameters: *delete
      responses: *done
  /v1/listeners:
    get:
      operationId: listListeners
      summary: List listeners
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/ListenerList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/listeners/{name}:
    parameters: [$ref: "#/components/parameters/object_name"]
    get:
      operationId: showListener
      summary: Describe a listener
      parameters: [$ref: "#/components/parameters/relay"]
      responses: *shownObject
    put:
      operationId: setListener
      summary: Create a listener, or set some of its attributes
      parameters: *put
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses: *storedObject
    delete:
      operationId: deleteListener
      summary: Delete a listener
      parameters: *delete
      responses: *done
  /v1/listeners/{name}/start:
    parameters: [$ref: "#/components/parameters/object_name"]
    post:
      operationId: startListener
      summary: Start a listener; safe to repeat
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses: *done
  /v1/listeners/{name}/stop:
    parameters: [$ref: "#/components/parameters/object_name"]
    post:
      operationId: stopListener
      summary: Stop a listener; safe to repeat
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses: *done
  /v1/services:
    get:
      operationId: listServices
      summary: List services
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/ServiceList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/services/{name}:
    parameters: [$ref: "#/components/parameters/object_name"]
    get:
      operationId: showService
      summary: Describe a service
      parameters: [$ref: "#/components/parameters/relay"]
      responses: *shownObject
    put:
      operationId: setService
      summary: Create a service, or set some of its attributes
      parameters: *put
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses: *storedObject
    delete:
      operationId: deleteService
      summary: Delete a service
      parameters: *delete
      responses: *done
  /v1/services/{name}/start:
    parameters: [$ref: "#/components/parameters/object_name"]
    post:
      operationId: startService
      summary: Start a service; safe to repeat
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses: *done
  /v1/services/{name}/stop:
    parameters: [$ref: "#/components/parameters/object_name"]
    post:
      operationId: stopService
      summary: Stop a service; safe to repeat
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses: *done
  /v1/connections:
    get:
      operationId: listConnections
      summary: List connections, with their handles
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/ConnectionList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/connections/{id}:
    parameters: [$ref: "#/components/parameters/id_in_path"]
    get:
      operationId: showConnection
      summary: Describe a connection
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/Connection"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/connections/{id}/stop:
    parameters: [$ref: "#/components/parameters/id_in_path"]
    post:
      operationId: stopConnection
      summary: End a connection, and back out its unit of work
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses: *done
  /v1/topics:
    get:
      operationId: listTopics
      summary: List the topics that have a topic object, a retained publication or a subscription
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/page_size"
        - $ref: "#/components/parameters/page_cursor"
        - $ref: "#/components/parameters/relay"
        - $ref: "#/components/parameters/topic_string"
        - $ref: "#/components/parameters/by_char"
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/TopicList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/topics/settings:
    get:
      operationId: listTopicSettings
      summary: The attributes that each topic inherits from the topic objects above it
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/page_size"
        - $ref: "#/components/parameters/page_cursor"
        - $ref: "#/components/parameters/relay"
        - $ref: "#/components/parameters/topic_string"
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/TopicSettingsList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/topics/subscribers:
    get:
      operationId: listTopicSubscribers
      summary: The subscriptions that get each topic's publications
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/page_size"
        - $ref: "#/components/parameters/page_cursor"
        - $ref: "#/components/parameters/relay"
        - $ref: "#/components/parameters/topic_string"
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/TopicSubscriberList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/topics/publishers:
    get:
      operationId: listTopicPublishers
      summary: The publishers that have registered through the queued interface
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/page_size"
        - $ref: "#/components/parameters/page_cursor"
        - $ref: "#/components/parameters/relay"
        - $ref: "#/components/parameters/topic_string"
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/TopicPublisherList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/pubsub:
    get:
      operationId: listPubSubRelations
      summary: The state of publish/subscribe here, in the hierarchy and in multicast groups
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/PubSubRelationList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/authority-records:
    get:
      operationId: listAuthorityRecords
      summary: List authority records
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/page_size"
        - $ref: "#/components/parameters/page_cursor"
        - $ref: "#/components/parameters/relay"
        - $ref: "#/components/parameters/covers"
        - {name: user, in: query, description: "Only the records of this user, and of the user's groups.", schema: {type: string}}
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/AuthorityRecordList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/authority-records/{object_type}/{profile}/{entity_type}/{entity}:
    parameters: [$ref: "#/components/parameters/object_type", $ref: "#/components/parameters/profile", $ref: "#/components/parameters/entity_type", $ref: "#/components/parameters/entity"]
    get:
      operationId: showAuthorityRecord
      summary: Describe an authority record
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {$ref: "#/components/responses/AuthorityRecordAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    put:
      operationId: setAuthorityRecord
      summary: Create an authority record, or replace its rights
      parameters: *conditional
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/AuthorityRecord"}}}}
      responses:
        "200": {$ref: "#/components/responses/AuthorityRecordAnswer"}
        "201": {$ref: "#/components/responses/AuthorityRecordAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    delete:
      operationId: deleteAuthorityRecord
      summary: Delete an authority record
      parameters: *conditional
      responses: *done
  /v1/effective-rights/{object_type}/{profile}/{entity_type}/{entity}:
    parameters: [$ref: "#/components/parameters/object_type", $ref: "#/components/parameters/profile", $ref: "#/components/parameters/entity_type", $ref: "#/components/parameters/entity"]
    get:
      operationId: showEffectiveRights
      summary: A user's or a group's rights to the object that the profile names
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {description: The answer., content: {application/json: {schema: {$ref: "#/components/schemas/EffectiveRights"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/channel-auth-records:
    get:
      operationId: listChannelAuthRecords
      summary: List channel authentication records
      parameters:
        - $ref: "#/components/parameters/name"
        - $ref: "#/components/parameters/search"
        - $ref: "#/components/parameters/where"
        - $ref: "#/components/parameters/sort"
        - $ref: "#/components/parameters/fields"
        - $ref: "#/components/parameters/page_size"
        - $ref: "#/components/parameters/page_cursor"
        - $ref: "#/components/parameters/relay"
        - $ref: "#/components/parameters/covers"
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/ChannelAuthRecordList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/channel-auth-records/{profile}/{type}:
    parameters: [$ref: "#/components/parameters/profile", $ref: "#/components/parameters/rule_type"]
    get:
      operationId: showChannelAuthRecord
      summary: Describe the channel authentication record that the path and the query identify
      parameters:
        - $ref: "#/components/parameters/caller_address"
        - $ref: "#/components/parameters/caller_client_user"
        - $ref: "#/components/parameters/caller_queue_manager"
        - $ref: "#/components/parameters/caller_tls_peer"
        - $ref: "#/components/parameters/caller_tls_issuer"
        - $ref: "#/components/parameters/relay"
      responses:
        "200": {$ref: "#/components/responses/ChannelAuthRecordAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    put:
      operationId: setChannelAuthRecord
      summary: Create a channel authentication record, or set some of its fields
      parameters: &changeRule
        - $ref: "#/components/parameters/caller_address"
        - $ref: "#/components/parameters/caller_client_user"
        - $ref: "#/components/parameters/caller_queue_manager"
        - $ref: "#/components/parameters/caller_tls_peer"
        - $ref: "#/components/parameters/caller_tls_issuer"
        - $ref: "#/components/parameters/if_match"
        - $ref: "#/components/parameters/if_none_match"
        - $ref: "#/components/parameters/conditional"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ChannelAuthRecord"}}}}
      responses:
        "200": {$ref: "#/components/responses/ChannelAuthRecordAnswer"}
        "201": {$ref: "#/components/responses/ChannelAuthRecordAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    delete:
      operationId: deleteChannelAuthRecord
      summary: Delete a channel authentication record
      parameters: *changeRule
      responses: *done
  /v1/clusters:
    get:
      operationId: listClusters
      summary: List the queue manager's clusters
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/ClusterList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/refresh:
    parameters: [$ref: "#/components/parameters/cluster_name"]
    post:
      operationId: refreshCluster
      summary: Publish this member's definitions again, and drop its cache
      parameters: [$ref: "#/components/parameters/csrf", $ref: "#/components/parameters/relay"]
      responses: *done
  /v1/clusters/{cluster}/members:
    parameters: [$ref: "#/components/parameters/cluster_name"]
    get:
      operationId: listMembers
      summary: The members that this member knows
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/MemberList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/queues:
    parameters: [$ref: "#/components/parameters/cluster_name"]
    get:
      operationId: listClusterQueues
      summary: The queue instances that this member knows
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/ClusterQueueList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/topics:
    parameters: [$ref: "#/components/parameters/cluster_name"]
    get:
      operationId: listClusterTopics
      summary: The cluster's topic objects, with a row for each member that defines one
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/ClusterTopicList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/cache:
    parameters: [$ref: "#/components/parameters/cluster_name"]
    get:
      operationId: listCache
      summary: The names in a partial repository's cache
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/CacheEntryList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/definitions/queues:
    parameters: [$ref: "#/components/parameters/cluster_name"]
    get:
      operationId: listSharedQueues
      summary: The cluster's shared queues
      description: A deleted one is listed while this member has its instance.
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/SharedQueueList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/definitions/queues/{queue}:
    parameters: [$ref: "#/components/parameters/cluster_name", $ref: "#/components/parameters/queue_name"]
    get:
      operationId: showSharedQueue
      summary: A shared queue, and what has become of it on this member
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {$ref: "#/components/responses/SharedDefinitionAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    put:
      operationId: setSharedQueue
      summary: Create a shared queue, or set some of its attributes or its hosts
      description: It needs an administrator whom a full repository authorises, and a quorum.
      parameters: &putShared
        - {name: hosts, in: query, description: "Patterns of members' names, with commas between. A new definition without them is for every member.", schema: {type: string}}
        - {name: adopt, in: query, description: "Take over the hosts' local definitions of that name.", schema: {type: boolean}}
        - $ref: "#/components/parameters/replace"
        - $ref: "#/components/parameters/if_match"
        - $ref: "#/components/parameters/if_none_match"
        - $ref: "#/components/parameters/conditional"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses:
        "200": {$ref: "#/components/responses/SharedDefinitionAnswer"}
        "201": {$ref: "#/components/responses/SharedDefinitionAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    delete:
      operationId: deleteSharedQueue
      summary: Delete a shared queue, and its instances
      parameters:
        - {name: purge, in: query, description: "Delete the instances that hold messages too.", schema: {type: boolean}}
        - $ref: "#/components/parameters/if_match"
        - $ref: "#/components/parameters/if_none_match"
        - $ref: "#/components/parameters/conditional"
        - $ref: "#/components/parameters/csrf"
        - $ref: "#/components/parameters/relay"
      responses: *done
  /v1/clusters/{cluster}/definitions/topics:
    parameters: [$ref: "#/components/parameters/cluster_name"]
    get:
      operationId: listSharedTopics
      summary: The cluster's shared topics
      description: A deleted one is listed while this member has its instance.
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/SharedTopicList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/clusters/{cluster}/definitions/topics/{topic}:
    parameters: [$ref: "#/components/parameters/cluster_name", $ref: "#/components/parameters/topic_object"]
    get:
      operationId: showSharedTopic
      summary: A shared topic, and what has become of it on this member
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {$ref: "#/components/responses/SharedDefinitionAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    put:
      operationId: setSharedTopic
      summary: Create a shared topic, or set some of its attributes or its hosts
      description: It needs an administrator whom a full repository authorises, and a quorum.
      parameters: *putShared
      requestBody: {$ref: "#/components/requestBodies/DefinitionBody"}
      responses:
        "200": {$ref: "#/components/responses/SharedDefinitionAnswer"}
        "201": {$ref: "#/components/responses/SharedDefinitionAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    delete:
      operationId: deleteSharedTopic
      summary: Delete a shared topic, and its instances
      parameters: *conditional
      responses: *done
  /v1/clusters/{cluster}/balancing:
    parameters: [$ref: "#/components/parameters/cluster_name"]
    get:
      operationId: showBalancing
      summary: The applications whose connections the cluster may move
      parameters: [$ref: "#/components/parameters/relay"]
      responses:
        "200": {$ref: "#/components/responses/BalancingAnswer"}
        default: {$ref: "#/components/responses/ErrorAnswer"}
    put:
      operationId: setBalancing
      summary: Replace that list, on every member
      parameters: *conditional
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Balancing"}}}}
      responses: *done
  /v1/applications:
    get:
      operationId: listApplications
      summary: How the applications' AMQP connections are spread over the members
      parameters: *list
      responses:
        "200": {description: "A page of the applications, and all of this member's connections.", content: {application/json: {schema: {$ref: "#/components/schemas/ApplicationList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}
  /v1/members:
    get:
      operationId: listAllMembers
      summary: Every member of every cluster
      description: A partial repository asks a full one. To call one of the members, give its QMID or name in the header Ferry-Member.
      parameters: *list
      responses:
        "200": {description: A page of the list., content: {application/json: {schema: {$ref: "#/components/schemas/MembershipList"}}}}
        default: {$ref: "#/components/responses/ErrorAnswer"}

components:
  securitySchemes:
    basic: {type: http, scheme: basic, description: A user's name and password.}
    bearer: {type: http, scheme: bearer, description: "A user's token, or an access token of the OpenID Connect provider."}
    cookie:
      type: apiKey
      in: cookie
      name: LtpaToken2
      description: >-
        The cookie that POST /v1/login sets. It is set under a name that begins with ferry_ and differs between queue managers,
        so a client that keeps cookies needs nothing more. Any other client sends its value under this name.

  parameters:
    # This is a parameter and not a security scheme, because many generated clients send only one scheme with a request.
    csrf: {name: Ferry-CSRF, in: header, required: true, description: "Any value. It is not a secret; it works because another site's page cannot send it.", schema: {type: string, default: "1"}}
    relay: {name: Ferry-Member, in: header, description: "The queue manager that is to answer, if it is not this one.", schema: {type: string}}
    xid: {name: xid, in: query, description: An active XA branch to work in., schema: {type: string}}
    storedIDInPath: {name: stored_id, in: path, required: true, description: As a browse gives it., schema: {type: string}}
    xidInPath: {name: xid, in: path, required: true, description: "FORMAT.GLOBAL.BRANCH, with the last two in hexadecimal.", schema: {type: string}}
    topic_string: {name: topic, in: query, description: "A topic string. Where topics are selected, a level that is just # (%23) is any number of levels, and + (%2B) is one.", schema: {type: string}}
    by_char: {name: by_char, in: query, description: "The wildcards are * and ?, with % to escape them.", schema: {type: boolean}}
    retain: {name: retain, in: query, description: "Keep the last message for later subscribers.", schema: {type: boolean}}
    local: {name: local, in: query, description: "Involve no other queue manager.", schema: {type: boolean}}
    subscription_name: {name: name, in: query, description: "Without a topic, it names a subscription that exists.", schema: {type: string}}
    durable: {name: durable, in: query, description: "The subscription lasts until it is deleted.", schema: {type: boolean}}
    shared: {name: shared, in: query, description: "Several subscribers divide its publications.", schema: {type: boolean}}
    selector: {name: selector, in: query, description: "A JMS selector.", schema: {type: string}}
    new_only: {name: new_only, in: query, description: "Leave out the retained publications.", schema: {type: boolean}}
    subscription_expiry: {name: expiry, in: query, description: "Delete a new subscription after this long.", schema: {type: string}}
    queue_name: {name: queue, in: path, required: true, schema: {type: string}}
    channel_name: {name: channel, in: path, required: true, schema: {type: string}}
    cluster_name: {name: cluster, in: path, required: true, schema: {type: string}}
    member_name: {name: member, in: path, required: true, description: A name or a QMID., schema: {type: string}}
    id_in_path: {name: id, in: path, required: true, schema: {type: string}}
    name: {name: name, in: query, description: "A name, in which * stands for any characters.", schema: {type: string}}
    search: {name: search, in: query, description: "A part of the name or, with *, a pattern for all of it, in any letter case.", schema: {type: string}}
    where: {name: where, in: query, description: "Conditions that must all hold, with commas between, as in depth>0,usage=normal. MQSC's operators, such as lk, work too.", schema: {type: string}}
    sort: {name: sort, in: query, description: "Fields, with commas between. A - before one reverses its order, as in -depth.", schema: {type: string}}
    fields: {name: fields, in: query, description: "The only fields that each row has, besides its first. That is why the schemas of rows require no other. Their x-always lists what a row has without this option.", schema: {type: string}}
    page_size: {name: max, in: query, description: "The most rows to list. Without it the list is whole.", schema: {type: integer, minimum: 1}}
    page_cursor: {name: cursor, in: query, description: "That of the page before.", schema: {type: string}}
    if_match: {name: If-Match, in: header, description: "The ETag that the resource must still have, or * for any. Otherwise the answer is 412.", schema: {type: string}}
    if_none_match: {name: If-None-Match, in: header, description: "With *, the resource must not exist. Otherwise the answer is 412.", schema: {type: string}}
    conditional: {name: conditional, in: query, description: "Refuse the change unless If-Match or If-None-Match arrives and is understood, which an earlier release does not ensure.", schema: {type: boolean}}
    replace: {name: replace, in: query, description: "Give the attributes that the body leaves out their defaults.", schema: {type: boolean}}
    authority_records: {name: authority_records, in: query, description: "Also delete the authority records for exactly this name.", schema: {type: boolean}}
    covers: {name: covers, in: query, description: "Only the records whose profiles cover this name.", schema: {type: string}}
    object_name: {name: name, in: path, required: true, description: "The object's name.", schema: {type: string}}
    topic_object: {name: topic, in: path, required: true, description: "The name of a topic object.", schema: {type: string}}
    object_type: {name: object_type, in: path, required: true, description: "MQSC's OBJTYPE, such as queue or topic.", schema: {type: string}}
    profile: {name: profile, in: path, required: true, description: "A name or a pattern. The queue manager's is self.", schema: {type: string}}
    entity_type: {name: entity_type, in: path, required: true, description: "What the entity is.", schema: {type: string, enum: [principal, group]}}
    entity: {name: entity, in: path, required: true, description: "The name of a user or a group.", schema: {type: string}}
    rule_type: {name: type, in: path, required: true, description: "MQSC's TYPE.", schema: {type: string, enum: [addressmap, usermap, qmgrmap, sslpeermap, blockuser, blockaddr]}}
    caller_address: {name: address, in: query, description: "MQSC's ADDRESS.", schema: {type: string}}
    caller_client_user: {name: client_user, in: query, description: "MQSC's CLNTUSER.", schema: {type: string}}
    caller_queue_manager: {name: queue_manager, in: query, description: "MQSC's QMNAME.", schema: {type: string}}
    caller_tls_peer: {name: tls_peer, in: query, description: "MQSC's SSLPEER.", schema: {type: string}}
    caller_tls_issuer: {name: tls_issuer, in: query, description: "MQSC's SSLCERTI.", schema: {type: string}}
    mode: {name: mode, in: query, schema: {type: string, enum: [quiesce, force], default: quiesce}}
    qmgr_name: {name: qmgr, in: query, description: The queue manager that owns the queue., schema: {type: string}}
    expiry: {name: expiry, in: query, description: The lifetime of each message without expires_at., schema: {$ref: "#/components/schemas/Duration"}}
    delay: {name: delay, in: query, description: How long each message without deliver_at is hidden from consumers., schema: {$ref: "#/components/schemas/Duration"}}
    preview: {name: preview, in: query, description: "Cut each body to this many bytes, leave out the properties, and give body_length.", schema: {type: integer, minimum: 1, maximum: 4096}}
    unit: {name: unit, in: query, description: The unit of work to join., schema: {type: string}}
    key: {name: Idempotency-Key, in: header, description: Makes a repeat of this put harmless., schema: {type: string, maxLength: 128}}
    wait: {name: wait, in: query, description: "How long to wait for the first message, 10m at most.", schema: {$ref: "#/components/schemas/Duration"}}
    failed: {name: failed, in: query, description: Whether the release raises the backout count., schema: {type: boolean, default: true}}
    seen: {name: seen, in: query, description: "The application has looked at only this many of the hold's messages, from the first. The others return unchanged.", schema: {type: integer, minimum: 0}}
    hold: {name: hold, in: query, description: "Hold the messages for an acknowledgement for this long, 1h at most.", schema: {$ref: "#/components/schemas/Duration"}}
    message_id: {name: message_id, in: query, schema: {$ref: "#/components/schemas/ID"}}
    correlation_text: {name: correlation_text, in: query, description: The correlation id in free text., schema: {type: string, maxLength: 256}}
    correlation_id: {name: correlation_id, in: query, schema: {$ref: "#/components/schemas/ID"}}
    group_id: {name: group_id, in: query, schema: {$ref: "#/components/schemas/ID"}}
    lease: {name: lease, in: query, description: "The queue's lease, which a temporary queue needs. It does not time out while a get waits.", schema: {type: string}}
    lease_timeout: {name: timeout, in: query, description: "End the lease if it goes unused for this long: 30s unless given, and 1h at most.", schema: {$ref: "#/components/schemas/Duration"}}
    dead_queue: {name: queue, in: query, description: The queue manager's DEADQ unless given., schema: {type: string}}
    all_instances: {name: all_instances, in: query, description: "Cover every instance of a cluster queue, as a member with no instance does by default.", schema: {type: boolean}}
    stored_ids: {name: stored_id, in: query, description: Each names one dead letter., explode: false, schema: {type: array, maxItems: 1000, items: {type: string}}}
    message_ids: {name: message_id, in: query, description: Selects every dead letter that has one of these message ids., explode: false, schema: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/ID"}}}
    transfer_stored_ids: {name: stored_id, in: query, description: Each names one message., explode: false, schema: {type: array, maxItems: 1000, items: {type: string}}}
    transfer_message_ids: {name: message_id, in: query, description: Selects every message that has one of these ids., explode: false, schema: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/ID"}}}
    transfer_count: {name: count, in: query, description: Only the first so many of the selected messages., schema: {type: integer, minimum: 1}}
    strip_header: {name: strip_header, in: query, description: Remove dead-letter and transmission headers., schema: {type: boolean}}
    progress: {name: progress, in: query, description: "Answer with a line of JSON a few times a second. The last line has the result, and its status.", schema: {type: boolean}}
    reason: {name: reason, in: query, description: "A number, or a name such as MQRC_Q_FULL.", schema: {type: string}}
    destination: {name: destination, in: query, description: "The queue that a message was going to. ? and * are wildcards.", schema: {type: string}}
    destination_qmgr: {name: destination_qmgr, in: query, description: The queue manager that a message was going to., schema: {type: string}}
    no_header: {name: no_header, in: query, description: Selects the messages that have no dead-letter header. It cannot be false., schema: {type: boolean}}
    counted: {name: counted, in: query, description: The id of a count. Every message that the count did not cover is left out., schema: {type: string}}
    all: {name: all, in: query, description: "Selects every dead letter. It is required if nothing else selects. A message with no dead-letter header stays, unless counted covers it.", schema: {type: boolean}}

  # Many generators know only JSON and application/octet-stream, so any other body is described as that too.
  requestBodies:
    TextBody: {required: true, description: "Text in UTF-8, with any Content-Type.", content: {application/octet-stream: {schema: {$ref: "#/components/schemas/Bytes"}}}}
    BytesBody: {required: true, description: "The message's body. Any Content-Type may be sent, and is stored.", content: {application/octet-stream: {schema: {$ref: "#/components/schemas/Bytes"}}}}
    DefinitionBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Definition"}}}}

  responses:
    DoneAnswer: {description: Done.}
    TextAnswer: {description: Plain text., content: {text/plain: {schema: {type: string}}}}
    ErrorAnswer:
      description: A refusal. Nothing was changed, unless the reason is 2003 (backed out) or 2124 (outcome unknown).
      content: {application/json: {schema: {$ref: "#/components/schemas/Refusal"}}}
    PutAnswer:
      description: 201, or 200 if the idempotency key was known.
      content: {application/json: {schema: {$ref: "#/components/schemas/PutResult"}}}
    StateAnswer: {description: The state of the hold or unit., content: {application/json: {schema: {$ref: "#/components/schemas/State"}}}}
    OpenQueueAnswer: {description: The queue and its lease., content: {application/json: {schema: {$ref: "#/components/schemas/OpenQueue"}}}}
    TransferAnswer:
      description: What was done.
      content:
        application/json: {schema: {$ref: "#/components/schemas/Transfer"}}
        application/x-ndjson: {schema: {type: string, format: binary}}
    TransferStoppedAnswer:
      description: The error and, if any messages were put before it, the counts.
      content: {application/json: {schema: {$ref: "#/components/schemas/Transfer"}}}
    TallyAnswer: {description: What was done., content: {application/json: {schema: {$ref: "#/components/schemas/DeadLetterTally"}}}}
    QMgrAnswer: {description: The queue manager., headers: &tagged {ETag: {description: The tag for If-Match., schema: {type: string}}}, content: {application/json: {schema: {$ref: "#/components/schemas/QMgr"}}}}
    QueueAnswer: {description: The queue., headers: *tagged, content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}}
    ChannelAnswer: {description: The channel., headers: *tagged, content: {application/json: {schema: {$ref: "#/components/schemas/Channel"}}}}
    SubscriptionAnswer: {description: The subscription., headers: *tagged, content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}}
    ObjectAnswer: {description: The object., headers: *tagged, content: {application/json: {schema: {$ref: "#/components/schemas/Object"}}}}
    SharedDefinitionAnswer: {description: The shared definition., headers: *tagged, content: {application/json: {schema: {$ref: "#/components/schemas/SharedDefinition"}}}}
    BalancingAnswer: {description: The setting., headers: *tagged, content: {application/json: {schema: {$ref: "#/components/schemas/Balancing"}}}}
    AuthorityRecordAnswer: {description: The record., headers: *tagged, content: {application/json: {schema: {$ref: "#/components/schemas/AuthorityRecord"}}}}
    ChannelAuthRecordAnswer: {description: The record., headers: *tagged, content: {application/json: {schema: {$ref: "#/components/schemas/ChannelAuthRecord"}}}}

  schemas:
    Bytes: {type: string, format: binary}
    BranchStatus:
      type: object
      properties:
        xid: {type: string}
        state: {type: string, enum: [active, idle, rollback_only, prepared, heuristic_commit, heuristic_rollback, committed, rolled_back, read_only]}
        since: {type: string, format: date-time}
        user: {type: string}
        messages: {type: integer}
    DatabaseBranch:
      type: object
      properties:
        database: {type: string}
        dialect: {type: string, enum: [postgres, mysql]}
        global: {type: string}
    Decision:
      type: object
      properties:
        unit: {type: string}
        since: {type: string, format: date-time}
        awaited: {type: array, items: {type: string}}
    DatabaseStatus:
      type: object
      properties:
        name: {type: string}
        dialect: {type: string}
        error: {type: string}
        settling: {type: integer}
    Transactions:
      type: object
      properties:
        branches: {type: array, items: {$ref: "#/components/schemas/BranchStatus"}}
        decisions: {type: array, items: {$ref: "#/components/schemas/Decision"}}
        databases: {type: array, items: {$ref: "#/components/schemas/DatabaseStatus"}}
    Credentials:
      type: object
      properties:
        username: {type: string}
        password: {type: string, description: "Or a token, which needs no username."}
    Login:
      type: object
      required: [user, role, qmgr]
      properties:
        user: {type: string, description: Blank where there are no users.}
        role: {type: string, description: "admin, reader, application or blank."}
        qmgr: {type: string}
    ReloadAttempt:
      type: object
      properties:
        at: {$ref: "#/components/schemas/Time"}
        error: {type: string, description: "Why the configuration was refused, or which changes could not be applied. It is absent after a success."}
    Reloaded:
      type: object
      required: [needs_restart, warnings]
      properties:
        steps: {$ref: "#/components/schemas/Steps"}
        needs_restart: {$ref: "#/components/schemas/Lines"}
        drift: {$ref: "#/components/schemas/Lines"}
        warnings: {type: array, description: "Those about the configuration, followed by the drift.", items: {type: string}}
    FailedReload:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Error"}
        steps: {$ref: "#/components/schemas/Steps"}
        needs_restart: {$ref: "#/components/schemas/Lines"}
        drift: {$ref: "#/components/schemas/Lines"}
        warnings: {$ref: "#/components/schemas/Lines"}
    Plan:
      type: object
      required: [steps, needs_restart, drift, unknown, warnings]
      properties:
        steps: {$ref: "#/components/schemas/Steps"}
        needs_restart: {$ref: "#/components/schemas/Lines"}
        drift: {type: array, description: "Where the queue manager would still differ from the configuration, apart from the steps that fail.", items: {type: string}}
        unknown: {type: array, description: "The objects, attributes and security records that the configuration does not mention.", items: {type: string}}
        warnings: {$ref: "#/components/schemas/Lines"}
    Steps: {type: array, items: {$ref: "#/components/schemas/Step"}}
    Step:
      type: object
      required: [action, kind, name, subject]
      properties:
        action: {type: string, description: "create, change, replace, delete, start, stop, run, leave, forget or restart. A later release may add others."}
        kind: {type: string, example: queue}
        name: {type: string}
        subject: {type: string, example: QLOCAL(ORDERS)}
        at: {type: string, description: "FILE:LINE:COLUMN"}
        changes: {type: array, items: {$ref: "#/components/schemas/ValueChange"}}
        note: {type: string, description: What is lost or ended by the step.}
        error: {type: string, description: Why the step fails. It is absent if the step succeeds.}
    ValueChange:
      type: object
      required: [name, old, new]
      properties:
        name: {type: string}
        old: {type: string}
        new: {type: string}
        hidden: {type: boolean, description: "The values may hold secrets, and are blank."}
    Configuration:
      type: object
      required: [sources]
      properties:
        path: {type: string, description: "The file or directory, for messages."}
        sources: {type: object, description: The text of each HCL file by its name., additionalProperties: {type: string}}
        files: {type: object, description: "Scripts and other files, by their paths as the sources write them.", additionalProperties: {type: string}}
        variables: {type: object, description: The values of env()., additionalProperties: {type: string}}
    ID: {type: string, pattern: "^[0-9a-fA-F]{48}$"}
    Duration: {type: string, description: "A number and a unit: ms, s, m or h.", example: 30s}
    Time: {type: string, format: date-time}
    Count: {type: integer, format: int64}
    Lines: {type: array, items: {type: string}}
    Persistence: {type: string, enum: [persistent, non_persistent, as_queue], default: persistent}
    QueueType: {type: string, enum: [local, remote, alias, model]}
    Liveness: {type: string, enum: [up, down, unknown]}
    Attributes:
      type: object
      description: Settings by their readable names, such as max_depth. Requests may also use MQSC keywords, and null for the default.
      additionalProperties:
        nullable: true
        anyOf: [{type: string}, {type: integer}, {type: boolean}, {$ref: "#/components/schemas/Lines"}]
    Error:
      type: object
      required: [message]
      properties:
        xa_code: {type: integer, description: "XA's return code, for a step of a branch."}
        message: {type: string, description: The cause and how to correct it.}
        reason: {type: integer, description: "IBM MQ's reason code, unless the fault lies in the HTTP request itself."}
        reason_name: {type: string}
    Message:
      type: object
      description: It has either text or base64. Fields that are zero or empty are left out.
      properties:
        text: {type: string}
        base64: {type: string, format: byte}
        amqp_body: {type: boolean, description: "The body is AMQP's encoding of a value that is neither text nor bytes."}
        content_type: {type: string}
        format: {type: string, maxLength: 8, description: MQSTR for text.}
        message_id: {$ref: "#/components/schemas/ID"}
        correlation_id: {$ref: "#/components/schemas/ID"}
        correlation_text: {type: string, description: "A correlation id in free text. A put derives correlation_id from it, and refuses one that differs."}
        stored_id: {type: string, description: "In a browse: names this one copy on its queue, and never another. A put ignores it."}
        host: {type: string, description: "In a browse of all instances of a cluster queue: the member that has the message. A put ignores it."}
        place: {type: integer, description: "In a preview of one queue, and when read by its stored id: its place in the order of delivery, from 1. A put ignores it."}
        body_length: {type: integer, description: "In a preview: the length of the whole body, in bytes. A put refuses it."}
        message_id_text: {type: string, description: "An AMQP sender's own message id, for a reply's correlation_text. A put ignores it."}
        persistence: {$ref: "#/components/schemas/Persistence"}
        priority: {type: integer, minimum: 0, maximum: 9, description: The queue's DEFPRTY unless given.}
        type: {type: integer, description: "1 request, 2 reply, 4 report, 8 datagram.", default: 8}
        expires_at: {$ref: "#/components/schemas/Time"}
        deliver_at: {$ref: "#/components/schemas/Time"}
        reply_to_queue: {type: string}
        reply_to_qmgr: {type: string}
        backout_count: {type: integer, description: How often an application has failed on it. A put ignores it.}
        redelivered: {type: boolean, description: An application may have seen it before. A put ignores it.}
        report: {type: integer, format: int64, description: MQRO_ bits.}
        feedback: {type: integer}
        type_name: {type: string, description: A put ignores this and the next three.}
        report_options: {$ref: "#/components/schemas/Lines"}
        feedback_name: {type: string}
        feedback_meaning: {type: string}
        encoding: {type: integer}
        ccsid: {type: integer}
        user_id: {type: string}
        accounting_token: {type: string, format: byte}
        appl_identity_data: {type: string}
        put_appl_type: {type: integer}
        put_appl_name: {type: string}
        put_time: {$ref: "#/components/schemas/Time"}
        appl_origin_data: {type: string}
        group_id: {$ref: "#/components/schemas/ID"}
        sequence_number: {type: integer}
        offset: {type: integer}
        flags: {type: integer, format: int64, description: MQMF_ bits.}
        original_length: {type: integer}
        properties: {$ref: "#/components/schemas/Properties"}
        transmission: {$ref: "#/components/schemas/Transmission"}
        dead_letter: {$ref: "#/components/schemas/DeadLetter"}
        topic: {type: string, description: Set on a publication. A put ignores it.}
        retained: {type: boolean, description: The publication was made before its subscription.}
    Subscription:
      type: object
      required: [name]
      x-always: [name, topic, durable, shared, queue, depth, consumers, messages]
      properties:
        name: {type: string}
        topic: {type: string}
        by_char: {type: boolean}
        selector: {type: string}
        durable: {type: boolean}
        shared: {type: boolean}
        queue: {type: string}
        qmgr: {type: string}
        depth: {type: integer, description: "That of the queue to which it delivers or, if that is not here, the messages that wait to go there."}
        consumers: {type: integer, description: "Those on this queue manager, whether they have opened the subscription or its queue."}
        delivery: {$ref: "#/components/schemas/SubscriptionDelivery"}
        match: {type: string, description: "Why the option about has found it: publication, pattern, name or topic."}
        messages: {type: integer}
        expires_at: {type: string, format: date-time}
        lease: {type: string}
        warnings: {type: array, items: {type: string}}
        id: {type: string, description: "MQSC's SUBID."}
        type: {type: string, description: "MQSC's SUBTYPE."}
        created: {$ref: "#/components/schemas/Time"}
        last_message: {$ref: "#/components/schemas/Time"}
        attributes: {$ref: "#/components/schemas/Attributes"}
        in_file: {type: boolean, description: "The configuration file defines it, or sets some of its attributes."}
        etag: {type: string, description: "The tag for If-Match. It is ignored in a request."}
        altered: {$ref: "#/components/schemas/Time"}
    SubscriptionDelivery:
      type: object
      description: Where a subscription's publications go, after any aliases and remote queue definitions.
      x-always: [type, queue, in_transit, held_back]
      properties:
        type: {type: string, description: "LOCAL, CLUSTER for a queue with an instance here and others elsewhere, REMOTE, or NONE."}
        queue: {type: string}
        qmgr: {type: string}
        in_transit: {type: integer, description: "All messages on the transmission queues that lead there."}
        transmission_queue: {type: string, description: "The deepest of those queues."}
        held_back: {type: integer, description: "The subscription's publications that are on waiting queues."}
        problem: {type: string, description: "Why the type is NONE."}
    Watched:
      type: object
      required: [messages, skipped, interrupted, cursor]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        skipped: {type: integer, description: "The publications that the watch had no room for."}
        interrupted: {type: boolean, description: "The watch had ended and has begun again, so an unknown number of publications are missing."}
        cursor: {type: string}
    Topic:
      type: object
      required: [topic]
      x-always: [topic, retained, subscriptions, publishers]
      properties:
        topic: {type: string}
        object: {type: string}
        cluster: {type: string}
        retained: {type: boolean}
        retained_at: {$ref: "#/components/schemas/Time"}
        retained_bytes: {type: integer}
        subscriptions: {type: integer}
        publishers: {type: integer}
    Properties: {type: object, additionalProperties: {$ref: "#/components/schemas/Property"}}
    Batch:
      type: object
      required: [messages]
      properties:
        messages: {type: array, minItems: 1, maxItems: 1000, items: {$ref: "#/components/schemas/Message"}}
    Got:
      type: object
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        hold: {type: string, description: The id with which to acknowledge the messages.}
    Refusal:
      type: object
      required: [error]
      properties:
        error: {$ref: "#/components/schemas/Error"}
    Property:
      description: A plain whole number is a long, and another number a double.
      anyOf:
        - {type: string, nullable: true}
        - {type: boolean}
        - {type: number}
        - type: object
          required: [type, value]
          properties:
            type: {type: string, description: "string, boolean, byte, short, int, long, float, double, bytes, null, or another simple type of AMQP's."}
            value: {description: A string in answers; hexadecimal for bytes.}
    Transmission:
      type: object
      description: Where a message on a transmission queue is going. A put may not have one.
      required: [queue, qmgr, unbound, hops]
      properties:
        queue: {type: string}
        qmgr: {type: string}
        unbound: {type: boolean}
        hops: {type: integer}
    DeadLetter:
      type: object
      required: [reason, queue, qmgr]
      properties:
        reason: {type: integer}
        reason_name: {type: string}
        meaning: {type: string}
        cause: {type: string}
        queue: {type: string}
        qmgr: {type: string}
        put_appl_name: {type: string}
        put_time: {$ref: "#/components/schemas/Time"}
    Transfer:
      type: object
      properties:
        qmgr: {type: string}
        put: {type: integer, description: Messages that this request has put.}
        non_persistent: {type: integer, description: Those of them that a restart discards.}
        earlier: {type: integer, description: Messages that an earlier try has put.}
        expired: {type: integer, description: Messages that a load has left out because they have expired.}
        held: {type: integer, description: Selected messages that a move has left because they were held.}
        uncommitted: {type: integer, description: Puts that were not committed when the move began.}
        examined: {type: integer}
        total: {type: integer, description: The most that will be examined.}
        done: {type: boolean}
        status: {type: integer, description: The HTTP status of the result. A line of progress has none.}
        error: {$ref: "#/components/schemas/Error"}
    DeadLetterCounts:
      type: object
      required: [id, queue, total, uncounted, selected, held, reasons, groups]
      properties:
        id: {type: string, description: "Names the messages that were counted, for the parameter counted."}
        queue: {type: string}
        total: {type: integer, description: The messages that were counted.}
        uncounted: {type: integer, description: The messages that are left for the next count.}
        at_limit: {type: boolean, description: No more can be counted until some have left the queue.}
        selected: {type: integer, description: The counted messages that fit the selection.}
        held: {type: integer, description: The selected messages that a consumer or a unit of work has.}
        reasons: {type: array, description: "The 100 largest groups of all the counted messages by reason alone, with no times or names.", items: {$ref: "#/components/schemas/DeadLetterGroup"}}
        groups: {type: array, description: The 100 largest groups of the selected messages by reason and destination., items: {$ref: "#/components/schemas/DeadLetterGroup"}}
    DeadLetterGroup:
      type: object
      required: [count, reason]
      properties:
        count: {type: integer}
        no_header: {type: boolean}
        reason: {type: integer}
        reason_name: {type: string}
        meaning: {type: string}
        queue: {type: string}
        qmgr: {type: string}
        first: {$ref: "#/components/schemas/Time"}
        last: {$ref: "#/components/schemas/Time"}
        by: {type: array, description: Up to three of those who gave them up., items: {type: string}}
        by_others: {type: boolean}
    DeadLetterTally:
      type: object
      required: [retried, forwarded, discarded, ignored, failed]
      properties:
        retried: {type: integer}
        forwarded: {type: integer}
        discarded: {type: integer}
        ignored: {type: integer, description: Dead letters that stay because no rule moves them.}
        failed: {type: integer, description: Dead letters that stay because every attempt failed.}
        causes: {$ref: "#/components/schemas/Lines"}
        error: {$ref: "#/components/schemas/Error"}
    OpenQueue:
      type: object
      required: [name]
      properties:
        name: {type: string}
        lease: {type: string, description: Absent for a permanent dynamic queue.}
    PutResult:
      type: object
      required: [message_ids, repeated]
      properties:
        message_ids: {type: array, items: {$ref: "#/components/schemas/ID"}}
        repeated: {type: boolean}
    Page:
      type: object
      required: [messages, cursor]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        cursor: {type: string}
        more: {type: boolean, description: A preview has stopped before the end of the queue.}
        missed: {$ref: "#/components/schemas/MissedHosts"}
    MissedHosts:
      type: array
      description: The hosts of a cluster queue that could not be asked, or that have refused.
      items:
        type: object
        required: [qmgr, reason, message]
        properties:
          qmgr: {type: string}
          reason: {type: integer}
          message: {type: string}
    Depth:
      type: object
      required: [total, held, instances]
      properties:
        total: {type: integer, description: The sum of held and the depths of the instances.}
        held: {type: integer, description: "The messages that consumers on this member have drawn from the instances, and not yet removed."}
        instances:
          type: array
          items:
            type: object
            required: [qmgr, depth, uncommitted, consumers, oldest_age_seconds]
            properties:
              qmgr: {type: string}
              depth: {type: integer}
              uncommitted: {type: integer}
              consumers: {type: integer}
              oldest_age_seconds: {type: integer}
        missed: {$ref: "#/components/schemas/MissedHosts"}
    State:
      type: object
      required: [id, state]
      properties:
        branches: {type: array, items: {$ref: "#/components/schemas/DatabaseBranch"}}
        id: {type: string}
        state: {type: string, enum: [open, committed, backed_out, acknowledged, released]}
        messages: {type: integer, description: How many were committed or acknowledged.}
    MQSCResult:
      type: object
      required: [reason, reason_name, text]
      properties:
        reason: {type: integer}
        reason_name: {type: string}
        text: {$ref: "#/components/schemas/Lines"}
        objects: {type: array, description: "What DISPLAY found, by MQSC keyword in lower case.", items: {$ref: "#/components/schemas/Attributes"}}
    Definition:
      type: object
      description: >-
        Either what a GET has returned, or just the attributes, as in Attributes. The first has name, hosts or attributes, and of
        its other fields only type counts. Attributes that are left out stay as they are.
      additionalProperties: true
    ListPage:
      type: object
      required: [total]
      properties:
        total: {type: integer, description: "The rows that match, on all pages."}
        cursor: {type: string, description: It asks for the next page. The last page has none.}
    ApplicationList: {allOf: [$ref: "#/components/schemas/ListPage", $ref: "#/components/schemas/Applications"]}
    AttributeList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [attributes], properties: {attributes: {type: array, items: {$ref: "#/components/schemas/Attribute"}}}}]}
    QueueList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [queues], properties: {queues: {type: array, items: {$ref: "#/components/schemas/Queue"}}}}]}
    QueueHandleList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [handles], properties: {handles: {type: array, items: {$ref: "#/components/schemas/QueueHandle"}}}}]}
    ChannelList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [channels], properties: {channels: {type: array, items: {$ref: "#/components/schemas/Channel"}}}}]}
    SubscriptionList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [subscriptions], properties: {subscriptions: {type: array, items: {$ref: "#/components/schemas/Subscription"}}}}]}
    ProxySubscriptionList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [proxy_subscriptions], properties: {proxy_subscriptions: {type: array, items: {$ref: "#/components/schemas/ProxySubscription"}}}}]}
    ClientChannelList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [client_channels], properties: {client_channels: {type: array, items: {$ref: "#/components/schemas/Object"}}}}]}
    TopicObjectList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [topic_objects], properties: {topic_objects: {type: array, items: {$ref: "#/components/schemas/Object"}}}}]}
    ProcessList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [processes], properties: {processes: {type: array, items: {$ref: "#/components/schemas/Object"}}}}]}
    NamelistList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [namelists], properties: {namelists: {type: array, items: {$ref: "#/components/schemas/Object"}}}}]}
    CommInfoList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [comminfos], properties: {comminfos: {type: array, items: {$ref: "#/components/schemas/Object"}}}}]}
    AuthInfoList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [authinfos], properties: {authinfos: {type: array, items: {$ref: "#/components/schemas/Object"}}}}]}
    ListenerList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [listeners], properties: {listeners: {type: array, items: {$ref: "#/components/schemas/Object"}}}}]}
    ServiceList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [services], properties: {services: {type: array, items: {$ref: "#/components/schemas/Object"}}}}]}
    ConnectionList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [connections], properties: {connections: {type: array, items: {$ref: "#/components/schemas/Connection"}}}}]}
    TopicList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [topics], properties: {topics: {type: array, items: {$ref: "#/components/schemas/Topic"}}}}]}
    TopicSettingsList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [topics], properties: {topics: {type: array, items: {$ref: "#/components/schemas/TopicSettings"}}}}]}
    TopicSubscriberList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [subscribers], properties: {subscribers: {type: array, items: {$ref: "#/components/schemas/TopicSubscriber"}}}}]}
    TopicPublisherList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [publishers], properties: {publishers: {type: array, items: {$ref: "#/components/schemas/TopicPublisher"}}}}]}
    PubSubRelationList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [relations], properties: {relations: {type: array, items: {$ref: "#/components/schemas/PubSubRelation"}}}}]}
    AuthorityRecordList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [authority_records], properties: {authority_records: {type: array, items: {$ref: "#/components/schemas/AuthorityRecord"}}}}]}
    ChannelAuthRecordList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [channel_auth_records], properties: {channel_auth_records: {type: array, items: {$ref: "#/components/schemas/ChannelAuthRecord"}}}}]}
    ClusterList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [clusters], properties: {clusters: {type: array, items: {$ref: "#/components/schemas/Cluster"}}}}]}
    MemberList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [members], properties: {members: {type: array, items: {$ref: "#/components/schemas/Member"}}}}]}
    ClusterQueueList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [queues], properties: {queues: {type: array, items: {$ref: "#/components/schemas/ClusterQueue"}}}}]}
    ClusterTopicList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [topics], properties: {topics: {type: array, items: {$ref: "#/components/schemas/ClusterTopic"}}}}]}
    CacheEntryList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [cache], properties: {cache: {type: array, items: {$ref: "#/components/schemas/CacheEntry"}}}}]}
    SharedQueueList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [queues], properties: {queues: {type: array, items: {$ref: "#/components/schemas/SharedDefinition"}}}}]}
    SharedTopicList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [topics], properties: {topics: {type: array, items: {$ref: "#/components/schemas/SharedDefinition"}}}}]}
    MembershipList: {allOf: [$ref: "#/components/schemas/ListPage", {type: object, required: [members, incomplete], properties: {members: {type: array, items: {$ref: "#/components/schemas/Membership"}}, incomplete: {type: array, items: {type: string}, description: "The clusters in which no full repository answered, so that members that are down may be missing."}}}]}
    QMgr:
      type: object
      required: [name, qmid, attributes]
      properties:
        name: {type: string}
        qmid: {type: string}
        attributes: {$ref: "#/components/schemas/Attributes"}
        warnings: {$ref: "#/components/schemas/Lines"}
        status: {$ref: "#/components/schemas/QMgrStatus"}
        in_file: {type: boolean, description: "The configuration file defines it, or sets some of its attributes."}
        etag: {type: string, description: "The tag for If-Match. It is ignored in a request."}
        created: {$ref: "#/components/schemas/Time"}
        altered: {$ref: "#/components/schemas/Time"}
    Queue:
      type: object
      required: [name]
      x-always: [name, type, attributes]
      properties:
        name: {type: string}
        type: {$ref: "#/components/schemas/QueueType"}
        attributes: {$ref: "#/components/schemas/Attributes"}
        status: {$ref: "#/components/schemas/QueueStatus"}
        warnings: {$ref: "#/components/schemas/Lines"}
        in_file: {type: boolean, description: "The configuration file defines it, or sets some of its attributes."}
        shared_in: {type: string, description: "The cluster of whose shared definition it is an instance."}
        etag: {type: string, description: "The tag for If-Match. It is ignored in a request."}
        created: {$ref: "#/components/schemas/Time"}
        altered: {$ref: "#/components/schemas/Time"}
    Object:
      type: object
      required: [name]
      x-always: [name, attributes]
      properties:
        name: {type: string}
        attributes: {$ref: "#/components/schemas/Attributes"}
        status: {$ref: "#/components/schemas/RunStatus"}
        in_file: {type: boolean, description: "The configuration file defines it, or sets some of its attributes."}
        shared_in: {type: string, description: "The cluster of whose shared definition it is an instance."}
        etag: {type: string, description: "The tag for If-Match. It is ignored in a request."}
        warnings: {$ref: "#/components/schemas/Lines"}
        automatic: {type: boolean, description: "It runs without a definition here, and cannot be changed."}
        created: {$ref: "#/components/schemas/Time"}
        altered: {$ref: "#/components/schemas/Time"}
    Attribute:
      type: object
      required: [name]
      x-always: [name, keyword, resource, kind, description, default, is_name, read_only, secret, support, label]
      properties:
        name: {type: string}
        keyword: {type: string}
        resource: {type: string}
        type: {type: string}
        kind: {type: string, description: "text, integer, choice, boolean or list."}
        description: {type: string}
        default: {description: "The built-in default: a string, a number, a boolean or a list of strings."}
        template: {type: string, description: "The object from which a new one takes its value."}
        min: {type: integer}
        max: {type: integer}
        max_length: {type: integer}
        words: {type: array, items: {type: string}, description: "The choices, MQSC's words for true and false, or what an integer takes besides numbers."}
        is_name: {type: boolean}
        read_only: {type: boolean}
        secret: {type: boolean}
        support: {type: string, description: "honoured, kept (without effect) or refused."}
        why: {type: string}
        label: {type: string, description: "The name in words."}
        group: {type: string, description: "A heading for it. The few attributes with which a form begins have none."}
        required: {type: boolean, description: "It must not be blank."}
        fixed: {type: boolean, description: "It cannot change once the object exists."}
    RunStatus:
      type: object
      x-always: [state, pid]
      properties:
        state: {type: string, description: "MQSC's STATUS."}
        pid: {type: integer, description: "MQSC's PID."}
        started: {$ref: "#/components/schemas/Time"}
        ip_address: {type: string, description: "MQSC's IPADDR."}
        port: {type: integer, description: "MQSC's PORT."}
    QMgrStatus:
      type: object
      required: [state, connections]
      properties:
        state: {type: string, description: "MQSC's STATUS."}
        started: {$ref: "#/components/schemas/Time"}
        connections: {type: integer, description: "MQSC's CONNS."}
        host_name: {type: string, description: "MQSC's HOSTNAME."}
        product: {type: string, description: "MQSC's PRODUCT."}
        version: {type: string, description: "MQSC's VERSION."}
        command_level: {type: integer, description: "MQSC's CMDLEVEL."}
        platform: {type: string, description: "MQSC's PLATFORM."}
        standby: {type: string, description: "MQSC's STANDBY: PERMIT for a replicated queue manager, and otherwise NOPERMIT."}
    Connection:
      type: object
      required: [id]
      x-always: [id, application, protocol, connection_name, user, type, unit_state, unit_type, uncommitted_puts, uncommitted_gets, handles]
      properties:
        id: {type: string, description: "MQSC's CONN."}
        application: {type: string, description: "MQSC's APPLTAG."}
        protocol: {type: string, description: "MQSC's PROTOCOL."}
        connection_name: {type: string, description: "MQSC's CONNAME."}
        user: {type: string, description: "MQSC's USERID."}
        started: {$ref: "#/components/schemas/Time"}
        type: {type: string, description: "MQSC's APPLTYPE."}
        description: {type: string, description: "MQSC's APPLDESC."}
        channel: {type: string, description: "MQSC's CHANNEL."}
        client_id: {type: string, description: "MQSC's CLIENTID."}
        unit_state: {type: string, description: "MQSC's UOWSTATE."}
        unit_type: {type: string, description: "MQSC's URTYPE."}
        unit_id: {type: string, description: "MQSC's UOWID."}
        unit_started: {$ref: "#/components/schemas/Time"}
        uncommitted_puts: {type: integer, description: "MQSC's UOWPUTS."}
        uncommitted_gets: {type: integer, description: "MQSC's UOWGETS."}
        handles: {type: array, items: {$ref: "#/components/schemas/ConnectionHandle"}}
        unit_xid: {type: string, description: "MQSC's EXTURID."}
        recovery_id: {type: string, description: "MQSC's QMURID."}
    ConnectionHandle:
      type: object
      x-always: [object, object_type, open_options, state]
      properties:
        object: {type: string, description: "MQSC's OBJNAME."}
        object_type: {type: string, description: "MQSC's OBJTYPE."}
        open_options: {$ref: "#/components/schemas/Lines"}
        state: {type: string, description: "MQSC's HSTATE."}
        subscription: {type: string, description: "MQSC's SUBNAME."}
        topic: {type: string, description: "MQSC's TOPICSTR."}
    QueueHandle:
      type: object
      required: [queue]
      x-always: [queue, connection, application, connection_name, user, input, output, browse, state, uncommitted_puts, uncommitted_gets]
      properties:
        queue: {type: string, description: "MQSC's QUEUE."}
        connection: {type: string, description: "MQSC's CONN."}
        application: {type: string, description: "MQSC's APPLTAG."}
        connection_name: {type: string, description: "MQSC's CONNAME."}
        user: {type: string, description: "MQSC's USERID."}
        input: {type: boolean, description: "MQSC's INPUT."}
        output: {type: boolean, description: "MQSC's OUTPUT."}
        browse: {type: boolean, description: "MQSC's BROWSE."}
        channel: {type: string, description: "MQSC's CHANNEL."}
        state: {type: string, description: "MQSC's HSTATE."}
        uncommitted_puts: {type: integer, description: "MQSC's UOWPUTS."}
        uncommitted_gets: {type: integer, description: "MQSC's UOWGETS."}
    ProxySubscription:
      type: object
      required: [name]
      x-always: [name, topic, qmgr]
      properties:
        name: {type: string, description: "MQSC's SUB."}
        topic: {type: string, description: "MQSC's TOPICSTR."}
        qmgr: {type: string, description: "MQSC's DESTQMGR."}
        match: {type: string, description: "Why the option about has found it: publication, pattern, name or topic."}
    TopicSettings:
      type: object
      required: [topic]
      x-always: [topic, attributes]
      properties:
        topic: {type: string, description: "MQSC's TOPICSTR."}
        attributes: {$ref: "#/components/schemas/Attributes"}
    TopicSubscriber:
      type: object
      required: [topic]
      x-always: [topic, subscription, id, durable, consumers, messages]
      properties:
        topic: {type: string, description: "MQSC's TOPICSTR."}
        subscription: {type: string, description: "MQSC's SUB."}
        id: {type: string, description: "MQSC's SUBID."}
        durable: {type: boolean, description: "MQSC's DURABLE."}
        consumers: {type: integer, description: "MQSC's HANDLES."}
        messages: {$ref: "#/components/schemas/Count"}
        last_message: {$ref: "#/components/schemas/Time"}
    TopicPublisher:
      type: object
      required: [topic]
      x-always: [topic, queue, qmgr, stream, options]
      properties:
        topic: {type: string, description: "MQSC's TOPICSTR."}
        queue: {type: string, description: "MQSC's QNAME."}
        qmgr: {type: string, description: "MQSC's QMNAME."}
        correlation_id: {type: string, description: "MQSC's CORRELID."}
        stream: {type: string, description: "MQSC's STREAM."}
        options: {$ref: "#/components/schemas/Lines"}
        registered: {$ref: "#/components/schemas/Time"}
    PubSubRelation:
      type: object
      required: [qmgr]
      x-always: [qmgr, type, state]
      properties:
        qmgr: {type: string, description: "MQSC's QMNAME."}
        type: {type: string, description: "MQSC's TYPE."}
        state: {type: string, description: "MQSC's STATUS."}
        last_error: {type: string, description: "MQSC's LASTERR."}
        subscriptions: {type: integer, description: "MQSC's SUBCOUNT."}
        topics: {type: integer, description: "MQSC's TPCOUNT."}
        missed: {$ref: "#/components/schemas/Count"}
        bridges: {$ref: "#/components/schemas/Lines"}
        cluster: {type: string, description: "MQSC's CLUSTER."}
        comminfo: {type: string, description: "MQSC's COMMINFO."}
        group_address: {type: string, description: "MQSC's GRPADDR."}
        sent: {$ref: "#/components/schemas/Count"}
        received: {$ref: "#/components/schemas/Count"}
        repaired: {$ref: "#/components/schemas/Count"}
        lost: {$ref: "#/components/schemas/Count"}
        rejected: {$ref: "#/components/schemas/Count"}
    ClusterTopic:
      type: object
      required: [name]
      x-always: [name, qmgr, attributes]
      properties:
        name: {type: string}
        qmgr: {type: string, description: "MQSC's CLUSQMGR."}
        attributes: {$ref: "#/components/schemas/Attributes"}
    AuthorityRecord:
      type: object
      properties:
        path: {type: string, description: "The path and query of the record's URL."}
        object_type: {type: string, description: "MQSC's OBJTYPE."}
        profile: {type: string}
        principal: {type: string}
        group: {type: string}
        rights: {type: array, items: {type: string}, description: "MQSC's words, such as PUT and INQ."}
        etag: {type: string, description: "The tag for If-Match. It is ignored in a request."}
        warnings: {$ref: "#/components/schemas/Lines"}
        altered: {$ref: "#/components/schemas/Time"}
    EffectiveRights:
      type: object
      required: [rights]
      properties:
        rights: {type: array, items: {type: string}, description: "MQSC's words, such as PUT and INQ."}
    ChannelAuthRecord:
      type: object
      properties:
        path: {type: string, description: "The path and query of the record's URL."}
        profile: {type: string, description: "MQSC's CHLAUTH."}
        type: {type: string}
        address: {type: string}
        client_user: {type: string, description: "MQSC's CLNTUSER."}
        queue_manager: {type: string, description: "MQSC's QMNAME."}
        tls_peer: {type: string, description: "MQSC's SSLPEER."}
        tls_issuer: {type: string, description: "MQSC's SSLCERTI."}
        users: {$ref: "#/components/schemas/Lines"}
        addresses: {$ref: "#/components/schemas/Lines"}
        user_source: {type: string, description: "MAP, CHANNEL or NOACCESS."}
        agent_user: {type: string, description: "MQSC's MCAUSER."}
        check_client: {type: string, description: "MQSC's CHCKCLNT."}
        warn: {type: boolean}
        description: {type: string, description: "MQSC's DESCR."}
        etag: {type: string, description: "The tag for If-Match. It is ignored in a request."}
        warnings: {$ref: "#/components/schemas/Lines"}
        altered: {$ref: "#/components/schemas/Time"}
    ChannelCheck:
      type: object
      required: [admitted, records]
      properties:
        admitted: {type: boolean, description: "False if a record blocks the caller."}
        records: {type: array, items: {$ref: "#/components/schemas/ChannelAuthRecord"}}
    QueueStatistics:
      type: object
      required: [name, interval_seconds, peak_depth, messages_in, messages_out]
      properties:
        name: {type: string, description: "MQSC's QSTATS."}
        interval_seconds: {$ref: "#/components/schemas/Count"}
        peak_depth: {type: integer, description: "MQSC's HIQDEPTH."}
        messages_in: {$ref: "#/components/schemas/Count"}
        messages_out: {$ref: "#/components/schemas/Count"}
    Rate: {type: number, format: double, description: "Messages a second, over the last 10 seconds."}
    QueueStatus:
      type: object
      x-always: [depth, uncommitted_puts, uncommitted_gets, consumers, producers, oldest_age_seconds, puts, gets]
      properties:
        depth: {type: integer, description: Includes uncommitted puts and gets.}
        uncommitted_puts: {type: integer}
        uncommitted_gets: {type: integer}
        not_due: {type: integer, description: The messages whose delivery delay has not ended.}
        next_due: {$ref: "#/components/schemas/Time"}
        exclusive: {type: boolean, description: A consumer has the queue open for exclusive input.}
        consumers: {type: integer}
        producers: {type: integer}
        oldest_age_seconds: {$ref: "#/components/schemas/Count"}
        puts: {$ref: "#/components/schemas/Count"}
        gets: {$ref: "#/components/schemas/Count"}
        last_put: {$ref: "#/components/schemas/Time"}
        last_get: {$ref: "#/components/schemas/Time"}
        put_rate: {$ref: "#/components/schemas/Rate"}
        get_rate: {$ref: "#/components/schemas/Rate"}
        recent_wait_micros: {$ref: "#/components/schemas/Count"}
        long_term_wait_micros: {$ref: "#/components/schemas/Count"}
        peak_depth: {type: integer, description: "MQSC's HIQDEPTH."}
        messages_in: {$ref: "#/components/schemas/Count"}
        messages_out: {$ref: "#/components/schemas/Count"}
        statistics_since: {$ref: "#/components/schemas/Time"}
    Channel:
      type: object
      required: [name]
      x-always: [name, type, attributes, status]
      properties:
        name: {type: string}
        type: {type: string, description: MQSC's CHLTYPE.}
        attributes: {$ref: "#/components/schemas/Attributes"}
        status: {type: array, items: {$ref: "#/components/schemas/ChannelStatus"}}
        warnings: {$ref: "#/components/schemas/Lines"}
        automatic: {type: boolean, description: "It runs without a definition here, and cannot be changed."}
        state: {type: string}
        in_file: {type: boolean, description: "The configuration file defines it, or sets some of its attributes."}
        etag: {type: string, description: "The tag for If-Match. It is ignored in a request."}
        waiting: {type: integer, description: "MQSC's XQMSGSA."}
        rate: {$ref: "#/components/schemas/Rate"}
        created: {$ref: "#/components/schemas/Time"}
        altered: {$ref: "#/components/schemas/Time"}
    ChannelStatus:
      type: object
      x-always: [name, type, state, waiting, in_doubt, messages, batches, bytes]
      properties:
        name: {type: string}
        type: {type: string}
        state: {type: string, description: MQSC's STATUS.}
        cluster: {type: string}
        connection_name: {type: string}
        partner: {type: string}
        transmission_queue: {type: string}
        waiting: {type: integer}
        in_doubt: {type: integer}
        started: {$ref: "#/components/schemas/Time"}
        messages: {$ref: "#/components/schemas/Count"}
        batches: {$ref: "#/components/schemas/Count"}
        bytes: {$ref: "#/components/schemas/Count"}
        last_message: {$ref: "#/components/schemas/Time"}
        next_retry: {$ref: "#/components/schemas/Time"}
        last_error: {type: string}
        rate: {$ref: "#/components/schemas/Rate"}
        substate: {type: string}
        local_address: {type: string}
        application: {type: string, description: "MQSC's RAPPLTAG."}
        user: {type: string}
        tls_peer: {type: string}
        tls_issuer: {type: string, description: "MQSC's SSLCERTI."}
        tls_protocol: {type: string, description: "MQSC's SECPROT."}
        tls_cipher: {type: string}
        sequence: {$ref: "#/components/schemas/Count"}
        short_retries_left: {type: integer, description: "MQSC's SHORTRTS."}
        long_retries_left: {type: integer, description: "MQSC's LONGRTS."}
        batch_size: {type: integer}
        heartbeat_interval: {type: integer}
        nonpersistent_speed: {type: string}
        message_compression: {type: string}
        header_compression: {type: string}
        recent_wait_micros: {$ref: "#/components/schemas/Count"}
        long_term_wait_micros: {$ref: "#/components/schemas/Count"}
    Status:
      type: object
      required: [name, qmid, version, started, local_queues, messages, deepest, channels, clusters, drift, warnings]
      properties:
        name: {type: string}
        qmid: {type: string}
        version: {type: string}
        started: {$ref: "#/components/schemas/Time"}
        amqp: {type: string, description: "The URL for AMQP 1.0 clients, if it serves any."}
        local_queues: {type: integer}
        messages: {type: integer}
        unserved: {type: integer, description: "The messages on transmission queues that none of the listed channels serves."}
        deepest: {type: array, items: {$ref: "#/components/schemas/QueueDepth"}}
        channels: {type: array, items: {$ref: "#/components/schemas/ChannelStatus"}}
        clusters: {type: array, items: {$ref: "#/components/schemas/Cluster"}}
        replication: {$ref: "#/components/schemas/Replication"}
        drift: {$ref: "#/components/schemas/Lines"}
        last_reload: {$ref: "#/components/schemas/ReloadAttempt"}
        warnings: {$ref: "#/components/schemas/Lines"}
    Replication:
      type: object
      required: [instance, instances, warnings]
      properties:
        instance: {type: string, description: The instance that answers.}
        active: {type: string}
        instances: {type: array, items: {$ref: "#/components/schemas/Instance"}}
        warnings: {$ref: "#/components/schemas/Lines"}
    Instance:
      type: object
      required: [name, address, role, index, lag]
      properties:
        name: {type: string}
        address: {type: string}
        url: {type: string}
        role: {type: string, enum: [active, standby, joining, copying, waiting, down]}
        index: {$ref: "#/components/schemas/Count"}
        lag: {$ref: "#/components/schemas/Count"}
    InstanceList:
      type: object
      required: [instances, console]
      properties:
        instance: {type: string, description: The instance that answers.}
        active: {type: string}
        problem: {type: string, description: Why no instance is active.}
        instances: {type: array, items: {$ref: "#/components/schemas/InstanceSummary"}}
        console: {type: string, description: It changes when the console's files do.}
    InstanceSummary:
      type: object
      required: [name]
      properties:
        name: {type: string}
        url: {type: string, description: Absent until the instance has answered.}
        role:
          type: string
          enum: [active, standby, joining, copying, waiting, down]
          description: While an instance is active, only the one that answers has it.
    QueueDepth:
      type: object
      required: [name, depth, max_depth, oldest_age_seconds]
      properties:
        name: {type: string}
        depth: {type: integer}
        max_depth: {type: integer}
        oldest_age_seconds: {$ref: "#/components/schemas/Count"}
    Cluster:
      type: object
      required: [name]
      x-always: [name, role, suspended, draining, epoch, index, unpublished, members, warnings]
      properties:
        name: {type: string}
        role: {type: string, enum: [full, partial, none]}
        address: {type: string}
        suspended: {type: boolean}
        draining: {type: boolean}
        group: {type: string}
        epoch: {$ref: "#/components/schemas/Count"}
        index: {$ref: "#/components/schemas/Count"}
        unpublished: {type: integer}
        raft: {$ref: "#/components/schemas/Raft"}
        shared: {$ref: "#/components/schemas/SharedStatus"}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        warnings: {$ref: "#/components/schemas/Lines"}
    SharedDefinition:
      type: object
      required: [name]
      x-always: [name, type, hosts, attributes, version, updated, authorized_by, instance]
      properties:
        name: {type: string}
        type: {type: string, enum: [local, alias, remote, topic]}
        hosts: {$ref: "#/components/schemas/Lines"}
        attributes: {$ref: "#/components/schemas/Attributes"}
        deleted: {type: boolean}
        version: {$ref: "#/components/schemas/Count"}
        updated: {type: string, format: date-time}
        author: {type: string}
        authorized_by: {type: string, description: The full repository that admitted the author.}
        instance: {type: string, description: What has become of it on this member., enum: [hosted, none, pending, clash, refused, leaving, leftover, declined]}
        problem: {type: string}
        warnings: {$ref: "#/components/schemas/Lines"}
        etag: {type: string, description: "The tag for If-Match. It is ignored in a request."}
    SharedEdit:
      type: object
      required: [kind, name]
      properties:
        action: {type: string, description: Without one the definition is created or altered., enum: [create, replace, alter, update, delete]}
        kind: {type: string, enum: [queue, topic, setting]}
        name: {type: string}
        type: {type: string, enum: [QLOCAL, QALIAS, QREMOTE, TOPIC]}
        attributes: {type: object, additionalProperties: {$ref: "#/components/schemas/Lines"}}
        hosts: {$ref: "#/components/schemas/Lines"}
        adopt: {type: boolean}
        purge: {type: boolean}
        values: {$ref: "#/components/schemas/Lines"}
        block: {type: string, description: A member sets this and previous_block for a block of its configuration file.}
        previous_block: {type: string}
        condition: {type: object, description: "The tags of If-Match and If-None-Match, with their quotes.", properties: {if_match: {$ref: "#/components/schemas/Lines"}, if_none_match: {$ref: "#/components/schemas/Lines"}}}
    SharedOutcome:
      type: object
      properties:
        created: {type: boolean}
        changed: {type: boolean}
        refusal: {type: string, description: Why a block of a configuration file was left out.}
        warnings: {$ref: "#/components/schemas/Lines"}
    SharedStatus:
      type: object
      x-always: [definitions, clashes, refusals, leftovers, members]
      properties:
        definitions: {type: integer}
        clashes: {type: integer}
        refusals: {type: integer}
        leftovers: {type: integer}
        members:
          type: array
          items:
            type: object
            x-always: [name, state, problems]
            properties:
              name: {type: string}
              state: {type: string, enum: [current, behind, declines, older, down]}
              problems: {type: integer}
    Raft:
      type: object
      x-always: [state, quorum, caught_up, term, last_index, snapshot_index, voters]
      properties:
        state: {type: string}
        leader: {type: string}
        quorum: {type: boolean}
        caught_up: {type: boolean}
        term: {$ref: "#/components/schemas/Count"}
        last_index: {$ref: "#/components/schemas/Count"}
        snapshot_index: {$ref: "#/components/schemas/Count"}
        voters: {type: array, items: {$ref: "#/components/schemas/Voter"}}
    Voter:
      type: object
      properties:
        id: {type: string}
        name: {type: string}
        qmid: {type: string}
        instance: {type: string}
        voting: {type: boolean}
        liveness: {$ref: "#/components/schemas/Liveness"}
    Member:
      type: object
      x-always: [name, qmid, self, role, suspended, draining, liveness, receivers]
      properties:
        name: {type: string}
        qmid: {type: string}
        self: {type: boolean}
        role: {type: string, enum: [full, partial]}
        suspended: {type: boolean}
        draining: {type: boolean}
        liveness: {$ref: "#/components/schemas/Liveness"}
        receivers: {type: array, items: {$ref: "#/components/schemas/Receiver"}}
        updated: {$ref: "#/components/schemas/Time"}
    Event:
      type: object
      description: It is also the body of a publication below $SYS/Ferry/Events.
      required: [time, qmgr, run, sequence, kind, text]
      properties:
        time: {type: string, format: date-time}
        qmgr: {type: string}
        run: {type: string, description: Changes with each start and each failover}
        sequence: {type: integer, format: int64, description: "Numbers the events of a run, from 1"}
        kind: {type: string, description: "A group and a name, such as queue/high"}
        object: {type: string}
        text: {type: string}
        reason: {type: integer, description: "The reason code of IBM MQ's event, if it has one"}
        reason_name: {type: string}
        qualifier: {type: string, description: IBM MQ's reason qualifier}
        user: {type: string}
        from: {type: string, description: The address or file from which the change or the refused request came}
        before: {type: object, additionalProperties: {type: string}}
        after: {type: object, additionalProperties: {type: string}}
        details: {type: object, additionalProperties: true}
        suppressed: {type: integer, description: "The events like this one that came before it, and were left out as a flood"}
    History:
      type: object
      x-always: [time, cursor, continues, intervals, queues, channels]
      properties:
        time: {$ref: "#/components/schemas/Time"}
        cursor: {type: string}
        continues: {type: boolean, description: "The intervals follow those of the given cursor's answer. Otherwise they replace them."}
        intervals: {type: array, description: "In order. Nothing is known of the time that they leave out.", items: {$ref: "#/components/schemas/Interval"}}
        queues: {type: array, items: {$ref: "#/components/schemas/Series"}}
        channels: {type: array, items: {$ref: "#/components/schemas/Series"}}
        qmgr: {$ref: "#/components/schemas/Series"}
    Interval:
      type: object
      x-always: [end, millis]
      properties:
        end: {$ref: "#/components/schemas/Time"}
        millis: {$ref: "#/components/schemas/Count"}
    Series:
      type: object
      description: Each figure that applies to the object has a value for every interval from the first on.
      x-always: [name, first]
      properties:
        name: {type: string}
        first: {type: integer, description: "An index of the intervals. Before it the queue did not exist, or the figures have been dropped to save memory."}
        depth: {$ref: "#/components/schemas/Counts"}
        oldest_age_seconds: {$ref: "#/components/schemas/Counts"}
        waiting: {$ref: "#/components/schemas/Counts"}
        puts: {$ref: "#/components/schemas/Counts"}
        gets: {$ref: "#/components/schemas/Counts"}
        messages: {$ref: "#/components/schemas/Counts"}
    Counts: {type: array, items: {$ref: "#/components/schemas/Count"}}
    EventPage:
      type: object
      required: [qmgr, events, cursor, more, missed, restarted, "off", suppressed, undelivered]
      properties:
        qmgr: {type: string}
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        cursor: {type: string, description: Asks for the events after these}
        more: {type: boolean, description: There are such events already}
        missed: {type: integer, format: int64, description: "The events after the given cursor, of any kind, that have been forgotten"}
        restarted: {type: boolean, description: "The given cursor is from an earlier run, whose later events are unknown"}
        "off": {type: array, items: {type: string}, description: The selected kinds that are switched off}
        turn_on: {type: string, description: The MQSC command that turns them on}
        suppressed: {type: integer, format: int64, description: The events of this run that were left out as a flood}
        undelivered: {type: integer, format: int64, description: The copies that subscriptions have missed in this run}
    Membership:
      type: object
      required: [name]
      x-always: [name, qmid, cluster, self, role, suspended, draining, liveness, address]
      properties:
        name: {type: string}
        qmid: {type: string}
        cluster: {type: string}
        self: {type: boolean}
        role: {type: string, enum: [full, partial]}
        suspended: {type: boolean}
        draining: {type: boolean}
        liveness: {$ref: "#/components/schemas/Liveness"}
        address: {type: string}
    Receiver:
      type: object
      x-always: [channel, connection_name, state]
      properties:
        channel: {type: string}
        connection_name: {type: string}
        state: {type: string}
    ClusterQueue:
      type: object
      properties:
        name: {type: string}
        type: {type: string, description: MQSC's CLUSQT.}
        qmgr: {type: string}
        qmid: {type: string}
        description: {type: string}
        put_inhibited: {type: boolean}
        bind: {type: string}
        rank: {type: integer}
        priority: {type: integer}
        updated: {$ref: "#/components/schemas/Time"}
    CacheEntry:
      type: object
      properties:
        name: {type: string}
        instances: {type: integer}
        members: {type: integer}
        age_seconds: {$ref: "#/components/schemas/Count"}
        overdue: {type: boolean}
    Drain:
      type: object
      required: [member, cluster, draining, safe, moved, remaining, blockers, notes]
      properties:
        member: {type: string}
        cluster: {type: string}
        draining: {type: boolean}
        safe: {type: boolean}
        moved: {type: integer}
        remaining: {type: integer}
        blockers: {type: array, items: {$ref: "#/components/schemas/Blocker"}}
        notes: {type: array, items: {type: string}}
    Blocker:
      type: object
      required: [kind, text]
      properties:
        kind: {type: string, enum: [messages, backlog, doubt, handles, connections, unaware, unreachable]}
        qmgr: {type: string, description: The member on which it is.}
        queue: {type: string}
        channel: {type: string}
        text: {type: string}
    Balancing:
      type: object
      properties:
        applications: {type: array, items: {type: string}, description: "Names, each of which may end in *."}
        etag: {type: string, description: "The tag for If-Match. It is ignored in a request."}
    Applications:
      type: object
      properties:
        applications: {type: array, items: {$ref: "#/components/schemas/Application"}}
        connections: {type: array, items: {$ref: "#/components/schemas/ApplicationConnection"}}
    Application:
      type: object
      properties:
        name: {type: string}
        cluster: {type: string, description: "Blank if no cluster lists it."}
        count: {type: integer}
        consumers: {type: integer}
        movable: {type: integer}
        balanced: {type: string, enum: ["YES", "NO", NOTAPPLIC]}
        members: {type: array, items: {$ref: "#/components/schemas/ApplicationMember"}}
    ApplicationMember:
      type: object
      properties:
        name: {type: string}
        qmid: {type: string}
        active: {type: boolean}
        suspended: {type: boolean}
        count: {type: integer}
        consumers: {type: integer}
        movable: {type: integer}
        state: {type: string, enum: [OK, HIGH, LOW, UNKNOWN, NOTAPPLIC]}
    ApplicationConnection:
      type: object
      properties:
        application: {type: string}
        cluster: {type: string}
        id: {type: string}
        address: {type: string}
        consumer: {type: boolean}
        queues: {type: array, items: {type: string}}
        movable: {type: boolean}
        reason: {type: string, enum: [NOTRECONN, MOVING, INTRANS, REPLY, LOCAL, NOTARGET, UNREACHED]}
        detail: {type: string}
        failed_moves: {type: integer}
        retry_at: {type: string, format: date-time}
    QueueTotalList:
      allOf:
        - $ref: "#/components/schemas/ListPage"
        - type: object
          required: [queues]
          properties:
            queues: {type: array, items: {$ref: "#/components/schemas/QueueTotal"}}
            missed: {$ref: "#/components/schemas/MissedHosts"}
            incomplete: {type: array, items: {type: string}, description: "The clusters in which no full repository answered, so that members that are down may be missing."}
    QueueTotal:
      type: object
      required: [name]
      x-always: [name, type, hosts]
      properties:
        name: {type: string}
        type: {$ref: "#/components/schemas/QueueType"}
        status: {$ref: "#/components/schemas/QueueFigures"}
        max_depth: {type: integer, description: "The sum over the local queues that were counted."}
        hosts: {type: integer, description: "How many members share the name in a cluster."}
        incomplete: {type: boolean, description: "Some member has, or may have, an instance that is not counted."}
        attributes: {$ref: "#/components/schemas/Attributes"}
        instances: {type: array, items: {$ref: "#/components/schemas/QueueInstance"}, description: "Only a cluster queue has them. They cannot be sorted or compared."}
    QueueFigures:
      type: object
      x-always: [depth, oldest_age_seconds, consumers, producers, put_rate, get_rate]
      properties:
        depth: {type: integer}
        oldest_age_seconds: {type: integer}
        consumers: {type: integer}
        producers: {type: integer}
        put_rate: {type: number}
        get_rate: {type: number}
        full: {type: integer, description: "How many of the queues are at their MAXDEPTH or MAXFSIZE."}
    QueueInstance:
      type: object
      x-always: [qmgr, type]
      properties:
        qmgr: {type: string}
        type: {type: string, enum: [local, remote, alias, model, holding], description: "A holding queue has the messages that the member has drawn for its own consumers."}
        clusters: {type: array, items: {type: string}, description: "There are none for a holding queue, or for a queue here that only has the same name."}
        status: {$ref: "#/components/schemas/QueueFigures"}
        max_depth: {type: integer}
        put_inhibited: {type: boolean}
        get_inhibited: {type: boolean}
        suspended: {type: boolean}
        draining: {type: boolean}
        missed: {type: boolean, description: "The member has given no figures."}
        down: {type: boolean}
    MemberQueues:
      type: object
      required: [digest]
      properties:
        digest: {type: string}
        queues: {type: array, items: {$ref: "#/components/schemas/MemberQueue"}}
        figures: {type: object, additionalProperties: {$ref: "#/components/schemas/QueueFigures"}, description: "By name, for the local queues whose figures are not all zero."}
        holding: {type: object, additionalProperties: {$ref: "#/components/schemas/QueueFigures"}, description: "By the cluster queue's name, for the holding queues that have messages."}
    MemberQueue:
      type: object
      required: [name, type]
      properties:
        name: {type: string}
        type: {$ref: "#/components/schemas/QueueType"}
        max_depth: {type: integer}
        put_inhibited: {type: boolean}
        get_inhibited: {type: boolean}
    Ties:
      type: object
      properties:
        unaware: {type: boolean}
        waiting: {type: integer}
        in_doubt: {type: integer}
        handles: {type: object, additionalProperties: {type: integer}}
        groups: {type: integer}
    Route:
      type: object
      required: [hops, arrives]
      properties:
        hops: {type: array, items: {$ref: "#/components/schemas/Hop"}}
        arrives: {type: boolean}
    Hop:
      type: object
      required: [qmgr, address, steps]
      properties:
        qmgr: {type: string}
        address: {type: string}
        steps: {type: array, items: {type: string}}
        candidates: {type: array, items: {$ref: "#/components/schemas/Candidate"}}
        error: {type: string}
    Candidate:
      type: object
      required: [qmgr, cluster, weight, chosen]
      properties:
        qmgr: {type: string}
        cluster: {type: string}
        channel: {type: string}
        weight: {type: integer}
        chosen: {type: boolean}
        removed_by: {type: string}
    Trace:
      type: object
      required: [message_id, events, now, searched, gaps]
      properties:
        message_id: {$ref: "#/components/schemas/ID"}
        correlation_id: {$ref: "#/components/schemas/ID"}
        state: {type: string, enum: [queued, gone, absent, unknown], description: "Only gone and absent say that the message is on no queue."}
        events: {type: array, items: {$ref: "#/components/schemas/TraceEvent"}}
        now: {type: array, items: {$ref: "#/components/schemas/TraceEvent"}}
        searched: {type: array, items: {$ref: "#/components/schemas/Searched"}}
        gaps: {type: array, items: {$ref: "#/components/schemas/TraceGap"}}
    TraceGap:
      type: object
      required: [qmgr, kind, text]
      properties:
        qmgr: {type: string}
        kind: {type: string, enum: [down, unreachable, refused, channel, older, restarted, overwritten, "off", trail, truncated]}
        text: {type: string}
    TraceEvent:
      type: object
      required: [time, qmgr, queue, action, text]
      properties:
        time: {$ref: "#/components/schemas/Time"}
        qmgr: {type: string}
        queue: {type: string}
        action: {type: string, enum: [put, got, expired, removed, saved, waiting, held, delayed]}
        message_id: {$ref: "#/components/schemas/ID"}
        correlation_id: {$ref: "#/components/schemas/ID"}
        by: {type: string, description: "The part of the queue manager that acted. It is left out for an application."}
        user: {type: string}
        address: {type: string}
        to: {type: string}
        reason: {type: integer}
        text: {type: string}
    Searched:
      type: object
      required: [qmgr]
      properties:
        qmgr: {type: string}
        since: {$ref: "#/components/schemas/Time"}
        history: {type: string, enum: [whole, restarted, overwritten, "off"]}
        truncated: {type: boolean}
        error: {type: string}
        failure: {type: string, enum: [down, unreachable, refused, channel]}
    Diagnosis:
      type: object
      required: [examined, findings]
      properties:
        examined: {type: array, items: {type: string}}
        findings: {type: array, description: "The members that could not be examined come first, and then the rest by urgency.", items: {$ref: "#/components/schemas/Finding"}}
    Finding:
      type: object
      required: [qmgrs, kind, text]
      properties:
        qmgrs: {type: array, items: {type: string}}
        kind: {type: string, enum: [disk, doubt, queue, dead_letters, backlog, consumers, channel, cluster, member, topics, replication, transaction, database, security]}
        subject: {type: string, description: "A queue for queue, dead_letters, backlog and consumers; a channel for channel and doubt; a cluster for cluster; a queue manager for member."}
        text: {type: string}
