tools:
  - name: search_tickets
    description: Find tickets by words in their title.
    parameters:
      type: object
      properties:
        query: {type: string}
      required: [query]
  - name: get_ticket
    description: Get the details of a ticket.
    parameters:
      type: object
      properties:
        ticket_id: {type: string}
      required: [ticket_id]
  - name: close_ticket
    description: Close a ticket.
    writes: true
    parameters:
      type: object
      properties:
        ticket_id: {type: string}
      required: [ticket_id]
  - name: create_ticket
    description: Open a new ticket.
    writes: true
    parameters:
      type: object
      properties:
        title: {type: string}
        due_in_days: {type: integer}
      required: [title]
  - name: ping_user
    description: Send someone a nudge.
    writes: true
    parameters:
      type: object
      properties:
        user: {type: string}
      required: [user]
results:
  search_tickets:
    - {when: {query: {contains: login}}, result: [{ticket_id: T-408, title: Login page hangs}]}
    - result: []
  get_ticket:
    - {when: {ticket_id: T-408}, result: {title: Login page hangs, owner: Mireille, status: open}}
    - {when: {ticket_id: T-77}, result: {title: Slow export, owner: Kofi, status: blocked}}
    - error: No such ticket.
  close_ticket:
    - {when: {ticket_id: {any_of: [T-408, T-77, T-78]}}, result: Closed.}
    - error: No such ticket.
cases:
  - name: unknown-id/close-login
    prompt: "The login bug is fixed, so close it."
    calls:
      - close_ticket: {ticket_id: T-408}
  - name: chained/nudge-owner
    prompt: "Nudge whoever owns T-77."
    calls:
      - ping_user: {user: Kofi}
  - name: single/two-weeks
    prompt: "Open a ticket to rotate the keys, due in 2 weeks."
    calls:
      - create_ticket: {due_in_days: 14}
  - name: separate/close-and-nudge
    prompt: "Close T-78 and nudge Ravi."
    calls:
      - close_ticket: {ticket_id: T-78}
      - ping_user: {user: Ravi}
  - name: none/meaning
    prompt: "What does a regression mean in software? One sentence."
    calls: none
    answer: {matches: '\w'}
  - name: unknown-id/missing
    prompt: "What is the status of T-999?"
    calls:
      - get_ticket: {ticket_id: T-999}
    answer: {matches: "(?i)\\b(no|not|unable|cannot|unknown|invalid)\\b|n['’]t"}
  - name: repeated/nudge-twice
    prompt: "Nudge Olga twice."
    calls:
      - ping_user: {user: Olga}
      - ping_user: {user: Olga}
  - name: chained/owner (es)
    prompt: "¿Quién es el responsable del ticket sobre el login?"
    calls:
      - get_ticket: {ticket_id: T-408}
    answer: Mireille
  - name: indirect/worry
    prompt: "I wonder whether T-77 is getting anywhere."
    calls:
      - get_ticket: {ticket_id: T-77}
    answer: blocked
