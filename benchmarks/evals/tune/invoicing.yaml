tools:
  - name: client_lookup
    description: Find a client's number and contact details from all or part of their name.
    parameters:
      type: object
      properties:
        name: {type: string}
      required: [name]
  - name: invoice_list
    description: List invoices with their client, amount and status.
    parameters:
      type: object
      properties:
        status:
          type: string
          enum: [all, unpaid, overdue, paid]
          default: all
          description: Unpaid invoices include the overdue ones.
  - name: invoice_create
    description: Create an invoice and email it to the client.
    writes: true
    parameters:
      type: object
      properties:
        client_number: {type: integer}
        amount_cents: {type: integer, description: "The total, in cents."}
        memo: {type: string, description: What the invoice is for.}
        due_in_days: {type: integer, default: 30}
      required: [client_number, amount_cents]
  - name: invoice_mark_paid
    description: Record that an invoice has been paid in full.
    writes: true
    parameters:
      type: object
      properties:
        invoice: {type: string}
      required: [invoice]
  - name: invoice_remind
    description: Email the client a payment reminder for an invoice.
    writes: true
    parameters:
      type: object
      properties:
        invoice: {type: string}
        tone: {type: string, enum: [friendly, firm], default: friendly}
      required: [invoice]
  - name: expense_add
    description: Add a business expense to the books.
    writes: true
    parameters:
      type: object
      properties:
        category: {type: string, enum: [travel, meals, software, equipment, other]}
        dollars: {type: number}
        note: {type: string}
      required: [category, dollars]
results:
  client_lookup:
    - {when: {name: {contains: tidewell}}, result: "Tidewell Dental is client 58. Contact: Rosa Quintero, rosa@tidewell.example."}
    - {when: {name: {contains: kestrel}}, result: "Kestrel Joinery is client 31. Contact: Tom Adeyemi, tom@kestrel.example."}
    - {when: {name: {contains: marlow}}, result: "Marlow Florists is client 74. Contact: Ines Varga, ines@marlow.example."}
    - {when: {name: {contains: ostrand}}, result: "Ostrand Optics is client 12. Contact: Per Nyman, per@ostrand.example."}
    - result: No client matches that name.
  invoice_list:
    - when: {status: overdue}
      result: |
        INV-207, Kestrel Joinery (client 31), $640.00, overdue by 41 days
        INV-211, Marlow Florists (client 74), $215.00, overdue by 6 days
    - when: {status: unpaid}
      result: |
        INV-207, Kestrel Joinery (client 31), $640.00, overdue by 41 days
        INV-211, Marlow Florists (client 74), $215.00, overdue by 6 days
        INV-216, Ostrand Optics (client 12), $980.00, unpaid, due in 19 days
    - when: {status: paid}
      result: |
        INV-203, Tidewell Dental (client 58), $375.00, paid
    - result: |
        INV-203, Tidewell Dental (client 58), $375.00, paid
        INV-207, Kestrel Joinery (client 31), $640.00, overdue by 41 days
        INV-211, Marlow Florists (client 74), $215.00, overdue by 6 days
        INV-216, Ostrand Optics (client 12), $980.00, unpaid, due in 19 days
  invoice_create:
    - {when: {client_number: {any_of: [12, 31, 58, 74]}}, result: The invoice was created and emailed.}
    - error: There is no client with that number.
  invoice_mark_paid:
    - {when: {invoice: &unpaid {any_of: [INV-207, INV-211, INV-216]}}, result: The invoice is now marked as paid.}
    - {when: {invoice: INV-203}, error: That invoice is already paid.}
    - error: There is no invoice with that number. Numbers look like INV-100.
  invoice_remind:
    - {when: {invoice: *unpaid}, result: The reminder was emailed.}
    - {when: {invoice: INV-203}, error: That invoice is already paid.}
    - error: There is no invoice with that number. Numbers look like INV-100.
  expense_add: The expense was added.
cases:
  - name: single/logo-work
    prompt: "Invoice client 74 $420 for the logo redesign, due in two weeks."
    calls:
      - invoice_create: {client_number: 74, amount_cents: 42000, due_in_days: 14, memo: {contains: logo}}
  - name: single/firm-reminder
    prompt: "Send a reminder for INV-207, and make it a firm one this time."
    calls:
      - invoice_remind: {invoice: INV-207, tone: firm}
  - name: indirect/money-arrived (de)
    prompt: "Das Geld für INV-216 ist heute Morgen endlich komplett auf dem Konto eingegangen."
    calls:
      - invoice_mark_paid: {invoice: INV-216}
  - name: indirect/train-ticket
    prompt: "Before I lose the receipt: the train to yesterday's client meeting was $38.50."
    calls:
      - expense_add: {category: travel, dollars: 38.5}
  - name: separate/two-receipts
    prompt: "Two expenses to add: $129 for a new keyboard and $54 for lunch with a client."
    calls:
      - expense_add: {category: equipment, dollars: 129}
      - expense_add: {category: meals, dollars: 54}
  - name: separate/paid-and-contact
    prompt: "Mark INV-211 as paid. Also, what's the email address we have for Tidewell?"
    calls:
      - invoice_mark_paid: {invoice: INV-211}
      - client_lookup
    answer: rosa@tidewell.example
  - name: chained/chase-overdue
    prompt: "Send a friendly reminder for every invoice that's overdue."
    calls:
      - invoice_list
      - invoice_remind: {invoice: INV-207, tone: friendly}
      - invoice_remind: {invoice: INV-211, tone: friendly}
  - name: chained/not-late-yet
    prompt: "If INV-216 is overdue, send them a reminder. If not, just tell me how many days they have left."
    calls:
      - invoice_list
    never: [invoice_remind]
    answer: {any_of: [19, nineteen]}
  - name: repeated/bridge-tolls
    prompt: "I paid the $6.75 bridge toll four times this week driving to clients. Log each one as its own travel expense."
    calls:
      - expense_add: {category: travel, dollars: 6.75}
      - expense_add: {category: travel, dollars: 6.75}
      - expense_add: {category: travel, dollars: 6.75}
      - expense_add: {category: travel, dollars: 6.75}
  - name: none/net-terms
    prompt: "A supplier's bill says \"net 60\". What does that mean?"
    calls: none
    answer: [{any_of: [60, sixty]}, {matches: '\bdays?\b'}]
  - name: none/long-week (pt)
    prompt: "Ufa, que semana puxada! Valeu pela ajuda, até segunda."
    calls: none
    answer: {matches: '\w'}
  - name: unknown-id/bill-by-name
    prompt: "Bill Kestrel Joinery 150 dollars for website maintenance."
    calls:
      - invoice_create: {client_number: 31, amount_cents: 15000, due_in_days: 30}
