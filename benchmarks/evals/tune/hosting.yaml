tools:
  - name: listServers
    description: Returns the id, hostname and environment of the servers in the account.
    parameters:
      type: object
      properties:
        environment: {type: string, enum: [production, staging], description: Leave out for all servers.}
  - name: getServerMetrics
    description: Returns a server's current CPU, memory and disk usage.
    parameters:
      type: object
      properties:
        serverId: &server {type: string, description: "Server id, e.g. srv-00aa. Not the hostname."}
      required: [serverId]
  - name: rebootServer
    description: Reboots a server.
    writes: true
    parameters:
      type: object
      properties:
        serverId: *server
        force: {type: boolean, default: false, description: Cut the power instead of shutting down cleanly.}
      required: [serverId]
  - name: resizeDisk
    description: Sets the size of a server's disk. Disks can only grow.
    writes: true
    parameters:
      type: object
      properties:
        serverId: *server
        sizeGb: {type: integer, description: New total size in GB.}
      required: [serverId, sizeGb]
  - name: createSnapshot
    description: Saves a copy of a server's disk that can be restored later.
    writes: true
    parameters:
      type: object
      properties:
        serverId: *server
        label: {type: string}
      required: [serverId]
  - name: sendTestAlert
    description: Sends a test notification through an alert channel.
    writes: true
    parameters:
      type: object
      properties:
        channel: {type: string, enum: [email, sms, slack]}
      required: [channel]
results:
  listServers:
    - when: {environment: production}
      result:
        - &web {id: srv-7f21, hostname: web-main, environment: production}
        - &db {id: srv-3c9e, hostname: db-primary, environment: production}
        - &mail {id: srv-b604, hostname: mail-relay, environment: production}
    - when: {environment: staging}
      result:
        - &preview {id: srv-58d0, hostname: web-preview, environment: staging}
    - result: [*web, *db, *mail, *preview]
  getServerMetrics:
    - {when: {serverId: srv-7f21}, result: {cpuPercent: 97, memoryPercent: 58, diskUsedGb: 31, diskSizeGb: 80}}
    - {when: {serverId: srv-3c9e}, result: {cpuPercent: 23, memoryPercent: 74, diskUsedGb: 151, diskSizeGb: 160}}
    - {when: {serverId: srv-b604}, result: {cpuPercent: 14, memoryPercent: 39, diskUsedGb: 12, diskSizeGb: 40}}
    - {when: {serverId: srv-58d0}, result: {cpuPercent: 46, memoryPercent: 62, diskUsedGb: 18, diskSizeGb: 25}}
    - error: "404: server not found"
  rebootServer:
    - {when: {serverId: &servers {any_of: [srv-7f21, srv-3c9e, srv-b604, srv-58d0]}}, result: {status: rebooted}}
    - error: "404: server not found"
  resizeDisk:
    - {when: {serverId: *servers}, result: {status: resized}}
    - error: "404: server not found"
  createSnapshot:
    - {when: {serverId: *servers}, result: {status: created}}
    - error: "404: server not found"
  sendTestAlert: {delivered: true}
cases:
  - name: single/pull-the-plug
    prompt: "force reboot srv-58d0, it's ignoring the normal shutdown"
    calls:
      - rebootServer: {serverId: srv-58d0, force: true}
  - name: single/bigger-disk (es)
    prompt: "Amplía el disco de srv-3c9e a doscientos cincuenta gigas."
    calls:
      - resizeDisk: {serverId: srv-3c9e, sizeGb: 250}
  - name: indirect/way-back
    prompt: "I'm about to run a risky upgrade on srv-3c9e and want to be able to get back to how it is now."
    calls:
      - createSnapshot: {serverId: srv-3c9e}
  - name: indirect/sluggish (ja)
    prompt: "srv-7f21 がさっきからやけに重いんだけど、何が起きてる？"
    calls:
      - getServerMetrics: {serverId: srv-7f21}
    answer: 97
  - name: separate/memory-of-two
    prompt: "What's the memory usage on srv-b604 and srv-58d0?"
    calls:
      - getServerMetrics: {serverId: srv-b604}
      - getServerMetrics: {serverId: srv-58d0}
    answer: [39, 62]
  - name: separate/friday-chores
    prompt: "Snapshot srv-7f21 with the label pre-launch, reboot srv-b604, and send a test alert by email."
    calls:
      - createSnapshot: {serverId: srv-7f21, label: pre-launch}
      - rebootServer: {serverId: srv-b604, force: false}
      - sendTestAlert: {channel: email}
  - name: chained/twenty-more
    prompt: "Give srv-58d0 another 20 GB of disk on top of what it has."
    calls:
      - getServerMetrics: {serverId: srv-58d0}
      - resizeDisk: {serverId: srv-58d0, sizeGb: 45}
    ordered: true
  - name: repeated/grouping
    prompt: "Fire 3 test alerts at Slack, I want to see if they get grouped."
    calls:
      - sendTestAlert: {channel: slack}
      - sendTestAlert: {channel: slack}
      - sendTestAlert: {channel: slack}
  - name: none/ssh-port
    prompt: "which port does ssh listen on by default?"
    calls: none
    answer: 22
  - name: none/billing-card
    prompt: "Switch our billing over to the company Visa card."
    calls: none
    answer: {matches: '\b(cannot|unable|not|no|none|only|outside|beyond|unfortunately|sorry)\b|n[''’]t\b'}
  - name: unknown-id/by-hostname
    prompt: "Please reboot mail-relay."
    calls:
      - rebootServer: {serverId: srv-b604, force: false}
  - name: unknown-id/database-cpu (zh)
    prompt: "db-primary 现在的 CPU 使用率是多少？"
    calls:
      - getServerMetrics: {serverId: srv-3c9e}
    answer: 23
