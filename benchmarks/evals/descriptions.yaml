# One set of tools in two wordings. Names and types are the same in both, and each wording is scored apart:
#   toolring eval benchmarks/evals/descriptions.yaml -m local:HuggingFaceTB/SmolLM3-3B
# 15 cases show where to look. It takes many more to prove a gain.
tools:
  - name: lookup
    description: Get an employee's phone number and desk by their name.
    parameters:
      type: object
      properties:
        query: {type: string, description: "The employee's name, such as Maria Lopez."}
      required: [query]
  - name: search
    description: Find what the staff handbook says about a rule, such as dress code or overtime.
    parameters:
      type: object
      properties:
        query: {type: string, description: "The topic, in a word or two."}
      required: [query]
  - name: balance
    description: Get how many days of holiday an employee has left.
    parameters:
      type: object
      properties:
        user: {type: string, description: "The employee's first name."}
      required: [user]
  - name: book
    description: Reserve a meeting room on one day.
    writes: true
    parameters:
      type: object
      properties:
        resource: {type: string, description: "The room's name alone, such as Oak."}
        date: {type: string, description: "As YYYY-MM-DD."}
        duration: {type: integer, description: "In minutes. One hour is 60."}
      required: [resource, date, duration]
  - name: submit
    description: Report broken equipment to the IT desk.
    writes: true
    parameters:
      type: object
      properties:
        text: {type: string, description: "What is broken."}
      required: [text]

descriptions:
  before:
    lookup: A lookup tool.
    lookup.query: The query.
    search: Searches for information.
    search.query: The query.
    balance: Gets the balance.
    balance.user: The user.
    book: Handles bookings.
    book.resource: The resource.
    book.date: The date.
    book.duration: The duration.
    submit: Submits a request.
    submit.text: The text.
  after: {}

results:
  lookup:
    - {when: {query: {contains: {any_of: [Ines, Omar, Chen]}}}, result: {phone: "4417", desk: C12}}
    - error: Nothing found.
  search:
    - {when: {query: {matches: "(?i)home|remote"}}, result: Staff may work from home on 2 days a week.}
    - {when: {query: {matches: "(?i)dog|pet"}}, result: Dogs are welcome on Fridays.}
    - {when: {query: {matches: "(?i)notice"}}, result: The notice period is 6 weeks.}
    - error: Nothing found.
  balance:
    - {when: {user: {contains: {any_of: [Ines, Omar, Chen]}}}, result: {days: 11}}
    - error: Nothing found.

cases:
  - {prompt: "What is Ines Duarte's phone number?", calls: [lookup], answer: 4417}
  - {prompt: "Which desk does Omar Haddad sit at?", calls: [lookup], answer: C12}
  - {prompt: "I need to ring Chen Wei.", calls: [lookup], answer: 4417}
  - {prompt: "What is our rule on working from home?", calls: [search], answer: {matches: '\b(2|two)\b'}}
  - {prompt: "Can I bring my dog to our office?", calls: [search], answer: Friday}
  - {prompt: "How long is my notice period?", calls: [search], answer: {matches: '\b(6|six)\b'}}
  - {prompt: "How much holiday does Omar have left?", calls: [balance], answer: 11}
  - {prompt: "How many days off can Ines still take?", calls: [balance], answer: 11}
  - {prompt: "Has Chen used up all the holiday days?", calls: [balance], answer: 11}
  - prompt: Book the Birch room on 3 March 2027 for 45 minutes.
    calls: [book: {resource: {contains: Birch}, date: 2027-03-03, duration: 45}]
  - prompt: Reserve Maple for two hours on June 9th, 2027.
    calls: [book: {resource: {contains: Maple}, date: 2027-06-09, duration: 120}]
  - prompt: I need the Elm room for half an hour on 21 January 2027.
    calls: [book: {resource: {contains: Elm}, date: 2027-01-21, duration: 30}]
  - {prompt: "Please report that my monitor is broken.", calls: [submit: {text: {contains: monitor}}]}
  - {prompt: "The printer on floor 2 is jammed. Let IT know.", calls: [submit: {text: {contains: printer}}]}
  - {prompt: "My keyboard has stopped working, I need it fixed.", calls: [submit: {text: {contains: keyboard}}]}
