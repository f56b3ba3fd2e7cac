tools:
  - name: campaigns-list
    description: List the email campaigns, sent and draft, with their ids.
  - name: campaigns-report
    description: Get the numbers of recipients, opens and clicks of a campaign that was sent.
    parameters:
      type: object
      properties:
        campaign_id: {type: integer}
      required: [campaign_id]
  - name: campaigns-schedule
    description: Schedule a draft campaign to go out to all subscribers.
    writes: true
    parameters:
      type: object
      properties:
        campaign_id: {type: integer}
        date: {type: string, description: YYYY-MM-DD}
        time: {type: string, description: "HH:MM, 24-hour clock.", default: "09:00"}
      required: [campaign_id, date]
  - name: campaigns-duplicate
    description: Make one copy of a campaign, as a new draft.
    writes: true
    parameters:
      type: object
      properties:
        campaign_id: {type: integer}
      required: [campaign_id]
  - name: subscribers-add
    description: Put an email address on the mailing list.
    writes: true
    parameters:
      type: object
      properties:
        email: {type: string}
        first_name: {type: string}
      required: [email]
  - name: subscribers-remove
    description: Take an email address off the mailing list.
    writes: true
    parameters:
      type: object
      properties:
        email: {type: string}
      required: [email]
results:
  campaigns-list:
    data:
      - {id: 812, title: Winter Clearance, status: sent}
      - {id: 827, title: Meet the Team, status: sent}
      - {id: 839, title: Customer Survey, status: sent}
      - {id: 845, title: Spring Launch, status: draft}
      - {id: 851, title: Loyalty Rewards, status: draft}
    has_more: false
  campaigns-report:
    - {when: {campaign_id: 812}, result: {data: {id: 812, recipients: 960, opens: 413, clicks: 57}}}
    - {when: {campaign_id: 827}, result: {data: {id: 827, recipients: 975, opens: 508, clicks: 94}}}
    - {when: {campaign_id: 839}, result: {data: {id: 839, recipients: 980, opens: 266, clicks: 31}}}
    - {when: {campaign_id: {any_of: [845, 851, 868]}}, error: "not_sent: this campaign has no report yet"}
    - error: "resource_missing: no such campaign"
  campaigns-schedule:
    - {when: {date: {not: {matches: '^\d{4}-\d\d-\d\d$'}}}, error: "invalid_date: expected YYYY-MM-DD"}
    - {when: {time: {not: {matches: '^\d?\d:\d\d(:00)?$'}}}, error: "invalid_time: expected HH:MM"}
    - {when: {campaign_id: {any_of: [845, 851, 868]}}, result: {data: {status: scheduled}}}
    - {when: {campaign_id: {any_of: [812, 827, 839]}}, error: "already_sent: only a draft can be scheduled"}
    - error: "resource_missing: no such campaign"
  campaigns-duplicate:
    - {when: {campaign_id: {any_of: [812, 827, 839, 845, 851]}}, result: {data: {id: 868, status: draft}}}
    - error: "resource_missing: no such campaign"
  subscribers-add:
    - {when: {email: &email {matches: '^\S+@\S+\.\w+$'}}, result: {data: {status: subscribed}}}
    - error: "invalid_email: not an email address"
  subscribers-remove:
    - {when: {email: *email}, result: {data: {status: unsubscribed}}}
    - error: "invalid_email: not an email address"
cases:
  - name: single/half-past-two
    prompt: "Schedule campaign 845 for 12 March 2027 at half past two in the afternoon."
    calls:
      - campaigns-schedule: {campaign_id: 845, date: 2027-03-12, time: {matches: '^14:30(:00)?$'}}
  - name: single/new-reader (ru)
    prompt: "Добавь в рассылку адрес v.lesnova@example.com"
    calls:
      - subscribers-add: {email: v.lesnova@example.com}
  - name: indirect/complaint
    prompt: "Just got a very cross reply from p.ashgrove@example.net, he says he never wants to hear from us again."
    calls:
      - subscribers-remove: {email: p.ashgrove@example.net}
  - name: indirect/anyone-read-it
    prompt: "I spent two days writing campaign 839 and I wonder if anybody even read it."
    calls:
      - campaigns-report: {campaign_id: 839}
    answer: {any_of: [266, {matches: '\b27(\.\d+)?\s?(%|per)'}]}
  - name: separate/sign-up-sheet
    prompt: "Three sign-ups from the open day for the mailing list: rosa.t@example.com, kwame77@example.org and j.illing@example.net"
    calls:
      - subscribers-add: {email: rosa.t@example.com}
      - subscribers-add: {email: kwame77@example.org}
      - subscribers-add: {email: j.illing@example.net}
  - name: chained/copy-and-send
    prompt: "Make a copy of campaign 839 and schedule the copy for June 3, 2027 at 10am."
    calls:
      - campaigns-duplicate: {campaign_id: 839}
      - campaigns-schedule: {campaign_id: 868, date: 2027-06-03, time: {matches: '^10:00(:00)?$'}}
    ordered: true
  - name: chained/more-clicks (it)
    prompt: "Guarda quale tra le campagne 812 e 827 ha avuto più clic e fanne una copia."
    calls:
      - campaigns-report: {campaign_id: 812}
      - campaigns-report: {campaign_id: 827}
      - campaigns-duplicate: {campaign_id: 827}
  - name: repeated/three-copies
    prompt: "Duplicate campaign 851 three times, I want to try out different subject lines later."
    results:
      campaigns-duplicate:
        - {when: {campaign_id: {any_of: [812, 827, 839, 845, 851]}}, result: {data: {copies_made: 1, status: draft}}}
        - error: "resource_missing: no such campaign"
    calls:
      - campaigns-duplicate: {campaign_id: 851}
      - campaigns-duplicate: {campaign_id: 851}
      - campaigns-duplicate: {campaign_id: 851}
  - name: none/bounce-meaning
    prompt: "People keep talking about hard bounces in email marketing. What does that mean?"
    calls: none
    answer: {matches: 'deliver|permanent|invalid|exist|reject|return|reach'}
  - name: none/thanks (ja)
    prompt: "ありがとう、今日は助かりました。また明日よろしくね。"
    calls: none
    answer: {matches: '\w'}
  - name: unknown-id/clicks-by-title
    prompt: "How many clicks did the winter clearance email get?"
    calls:
      - campaigns-list
      - campaigns-report: {campaign_id: 812}
    answer: {any_of: [57, fifty-seven]}
