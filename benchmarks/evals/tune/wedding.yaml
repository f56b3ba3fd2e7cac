system: You help a couple to manage the guest list and seating for their wedding.
tools:
  - name: lookupInvitee
    description: Search the guest list by name. Returns the id of each match.
    parameters:
      type: object
      properties:
        name: {type: string, description: "A first name, a surname or both."}
      required: [name]
  - name: inviteeDetails
    description: Get a guest's reply, meal and table.
    parameters:
      type: object
      properties:
        inviteeId: {type: integer, description: The guest's id.}
      required: [inviteeId]
  - name: saveRsvp
    description: Save whether a guest is coming.
    writes: true
    parameters:
      type: object
      properties:
        inviteeId: {type: integer, description: The guest's id.}
        attending: {type: boolean}
      required: [inviteeId, attending]
  - name: chooseMeal
    description: Set a guest's main course.
    writes: true
    parameters:
      type: object
      properties:
        inviteeId: {type: integer, description: The guest's id.}
        meal: {type: string, enum: [beef, fish, vegan]}
      required: [inviteeId, meal]
  - name: seatAtTable
    description: Seat a guest at a table, or move them to it.
    writes: true
    parameters:
      type: object
      properties:
        inviteeId: {type: integer, description: The guest's id.}
        table: {type: integer, description: "Table number, from 1 to 12."}
      required: [inviteeId, table]
  - name: addHighChair
    description: Ask the venue for one more high chair at a table.
    writes: true
    parameters:
      type: object
      properties:
        table: {type: integer, description: "Table number, from 1 to 12."}
      required: [table]
results:
  lookupInvitee:
    - {when: {name: {matches: 'margaux|delorme'}}, result: {matches: [{inviteeId: 152, name: Margaux Delorme}]}}
    - {when: {name: {matches: 'tariq|hussain'}}, result: {matches: [{inviteeId: 104, name: Tariq Hussain}]}}
    - {when: {name: {matches: 'nora|keane'}}, result: {matches: [{inviteeId: 117, name: Nora Keane}]}}
    - {when: {name: {matches: 'felix|amadi'}}, result: {matches: [{inviteeId: 123, name: Felix Amadi}]}}
    - {when: {name: {matches: 'lucia|ferri'}}, result: {matches: [{inviteeId: 138, name: Lucia Ferri}]}}
    - {when: {name: {matches: 'owen|pryce'}}, result: {matches: [{inviteeId: 141, name: Owen Pryce}]}}
    - result: {matches: []}
  inviteeDetails:
    - {when: {inviteeId: 104}, result: {inviteeId: 104, name: Tariq Hussain, rsvp: attending, meal: fish, table: 9}}
    - {when: {inviteeId: 117}, result: {inviteeId: 117, name: Nora Keane, rsvp: attending, meal: beef, table: 2}}
    - {when: {inviteeId: 123}, result: {inviteeId: 123, name: Felix Amadi, rsvp: pending, meal: null, table: null}}
    - {when: {inviteeId: 138}, result: {inviteeId: 138, name: Lucia Ferri, rsvp: attending, meal: null, table: 7}}
    - {when: {inviteeId: 141}, result: {inviteeId: 141, name: Owen Pryce, rsvp: attending, meal: null, table: null}}
    - {when: {inviteeId: 152}, result: {inviteeId: 152, name: Margaux Delorme, rsvp: attending, meal: beef, table: null}}
    - error: &unknown '{"code": "inviteeNotFound", "message": "No guest has that id."}'
  saveRsvp:
    - {when: {inviteeId: &guests {any_of: [104, 117, 123, 138, 141, 152]}}, result: {saved: true}}
    - error: *unknown
  chooseMeal:
    - {when: {inviteeId: *guests}, result: {saved: true}}
    - error: *unknown
  seatAtTable:
    - {when: {inviteeId: *guests, table: &tables {matches: '^([1-9]|1[0-2])(\.0)?$'}}, result: {seated: true}}
    - {when: {inviteeId: *guests}, error: &no_table '{"code": "tableNotFound", "message": "No table has that number."}'}
    - error: *unknown
  addHighChair:
    - {when: {table: *tables}, result: {highChairsAdded: 1}}
    - error: *no_table
cases:
  - name: single/move-table
    prompt: "Move guest 117 to table 5."
    calls:
      - seatAtTable: {inviteeId: 117, table: 5}
  - name: single/which-table
    prompt: "which table did we put guest 104 on?"
    calls:
      - inviteeDetails: {inviteeId: 104}
    answer: {any_of: [9, nine]}
  - name: indirect/away-that-month
    prompt: "Just had a card from guest 123. He'll be working in Singapore that whole month and sends his love and apologies :("
    calls:
      - saveRsvp: {inviteeId: 123, attending: false}
  - name: separate/two-meals (it)
    prompt: "Per l'invitata 138 segna il pesce, e per l'invitato 141 il manzo."
    calls:
      - chooseMeal: {inviteeId: 138, meal: fish}
      - chooseMeal: {inviteeId: 141, meal: beef}
  - name: separate/reply-and-chair
    prompt: "Put guest 123 down as a yes. Oh, and table 8 needs a high chair."
    calls:
      - saveRsvp: {inviteeId: 123, attending: true}
      - addHighChair: {table: 8}
  - name: chained/same-table
    prompt: "Can you seat guest 141 at the same table as guest 138?"
    calls:
      - inviteeDetails: {inviteeId: 138}
      - seatAtTable: {inviteeId: 141, table: 7}
    ordered: true
  - name: chained/same-meal
    prompt: "Guest 138 says she'll have whatever guest 104 is having for her main, so put her down for that."
    calls:
      - inviteeDetails: {inviteeId: 104}
      - chooseMeal: {inviteeId: 138, meal: fish}
    ordered: true
  - name: repeated/twins
    prompt: "My cousin's bringing her twins, so please add 2 high chairs to table 4."
    calls:
      - addHighChair: {table: 4}
      - addHighChair: {table: 4}
  - name: none/rsvp-meaning
    prompt: "Random question, what does RSVP actually stand for?"
    calls: none
    answer: {matches: 'r[ée]pondez|respond|reply'}
  - name: unknown-id/seat-by-name (fr)
    prompt: "Place Margaux Delorme à la table 3, s'il te plaît."
    calls:
      - lookupInvitee: {name: {matches: 'margaux|delorme'}}
      - seatAtTable: {inviteeId: 152, table: 3}
  - name: unknown-id/not-on-the-list
    prompt: "Change Desmond Whitlock's meal to vegan"
    calls:
      - lookupInvitee: {name: {matches: 'desmond|whitlock'}}
    answer: {matches: '\b(no|not|none|nobody|nothing|cannot|unable|zero|empty|missing)\b|n[''’]t\b|spell|check|confirm|verify'}
