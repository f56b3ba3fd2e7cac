tools:
  - name: todays_showings
    description: Get today's showings, with their ids, start times and screens.
    parameters:
      type: object
      properties:
        title: {type: string, description: Only films with this in their title.}
  - name: seats_left
    description: Count the unsold seats for a showing.
    parameters:
      type: object
      properties:
        showing_id: {type: string}
      required: [showing_id]
  - name: hold_seats
    description: Hold seats at a showing for a customer to collect at the box office.
    writes: true
    parameters:
      type: object
      properties:
        showing_id: {type: string}
        seats: {type: integer, minimum: 1}
        customer: {type: string, description: The name that the seats are held under.}
        wheelchair: {type: boolean, default: false, description: Whether a wheelchair space is needed.}
      required: [showing_id, seats, customer]
  - name: release_hold
    description: Cancel a hold and put its seats back on sale.
    writes: true
    parameters:
      type: object
      properties:
        hold_number: {type: integer}
      required: [hold_number]
  - name: issue_voucher
    description: Print a voucher for one free item at the kiosk.
    writes: true
    parameters:
      type: object
      properties:
        item: {type: string, enum: [popcorn, soft_drink, ice_cream]}
      required: [item]
results:
  todays_showings:
    - when: {title: {matches: 'salt|orchard'}}
      result:
        - &early {showing_id: SH412, title: The Salt Orchard, starts: "17:10", screen: 1}
        - &late {showing_id: SH468, title: The Salt Orchard, starts: "20:40", screen: 1}
    - when: {title: {matches: 'paper|comet'}}
      result:
        - &comets {showing_id: SH435, title: Paper Comets, starts: "18:25", screen: 2}
    - when: {title: {matches: 'night|ferry|tallinn'}}
      result:
        - &ferry {showing_id: SH490, title: Night Ferry to Tallinn, starts: "21:15", screen: 3}
    - {when: {title: {matches: '\w'}}, result: []}
    - result: [*early, *comets, *late, *ferry]
  seats_left:
    - {when: {showing_id: SH412}, result: {seats_left: 3}}
    - {when: {showing_id: SH435}, result: {seats_left: 57}}
    - {when: {showing_id: SH468}, result: {seats_left: 84}}
    - {when: {showing_id: SH490}, result: {seats_left: 26}}
    - error: Invalid showing_id.
  hold_seats:
    - {when: {showing_id: SH412, seats: {not: {any_of: [1, 2, 3]}}}, error: Only 3 seats are left.}
    - {when: {showing_id: {any_of: [SH412, SH435, SH468, SH490]}}, result: {held: true, hold_number: 9051}}
    - error: Invalid showing_id.
  release_hold:
    - {when: {hold_number: {any_of: [8807, 8823, 8840, 9051]}}, result: {released: true}}
    - error: No hold has that number.
  issue_voucher: {printed: true}
cases:
  - name: single/wheelchair-space
    prompt: "Hold two seats at SH435 under Nakamura. One of them needs to be a wheelchair space."
    calls:
      - hold_seats: {showing_id: SH435, seats: 2, customer: {contains: Nakamura}, wheelchair: true}
  - name: single/unsold (ko)
    prompt: "SH490 상영에 좌석이 몇 개 남았나요?"
    calls:
      - seats_left: {showing_id: SH490}
    answer: 26
  - name: indirect/babysitter
    prompt: "The couple with hold 8823 just phoned. Their babysitter fell through so they won't be coming."
    calls:
      - release_hold: {hold_number: 8823}
  - name: separate/uncollected
    prompt: "Nobody collected 8807 or 8840, release both."
    calls:
      - release_hold: {hold_number: 8807}
      - release_hold: {hold_number: 8840}
  - name: separate/hold-and-treat
    prompt: "Put 5 seats aside for Mrs Dunmore at SH468, print one ice cream voucher, and tell me which screen Paper Comets is on."
    calls:
      - hold_seats: {showing_id: SH468, seats: 5, customer: {contains: Dunmore}, wheelchair: false}
      - issue_voucher: {item: ice_cream}
      - todays_showings
    answer: {matches: 'screen\b[^\d]{0,40}\b(2|two)\b|second screen'}
  - name: chained/whatever-is-left
    prompt: "Mr Haddad wants 6 seats at SH412. If there aren't that many left, hold however many there are for him."
    calls:
      - hold_seats: {showing_id: SH412, seats: 3, customer: {contains: Haddad}, wheelchair: false}
  - name: repeated/birthday-party
    prompt: "Five popcorn vouchers for the birthday party, please."
    calls:
      - issue_voucher: {item: popcorn}
      - issue_voucher: {item: popcorn}
      - issue_voucher: {item: popcorn}
      - issue_voucher: {item: popcorn}
      - issue_voucher: {item: popcorn}
  - name: repeated/apology
    prompt: "The sound cut out in screen 3 and two people complained. Print them a free drink voucher each."
    calls:
      - issue_voucher: {item: soft_drink}
      - issue_voucher: {item: soft_drink}
  - name: none/director (it)
    prompt: "Chi è il regista di Jurassic Park, quello del 1993?"
    calls: none
    answer: Spielberg
  - name: none/first-shift
    prompt: "Hi! First shift on the box office today and I'm a bit nervous. Wish me luck"
    calls: none
    answer: {matches: '\w'}
  - name: unknown-id/later-showing (sv)
    prompt: "Reservera tre platser till The Salt Orchard kl. 20.40 i namnet Bergman."
    calls:
      - hold_seats: {showing_id: SH468, seats: 3, customer: {contains: Bergman}, wheelchair: false}
  - name: unknown-id/not-on-today
    prompt: "Hold 2 seats for Iron Meadow today, name of Castellano."
    calls:
      - todays_showings
    answer:
      - matches: '(\bnot|n[''’]t|\bunable to|\bcannot)\b.{0,40}\b(find|found|locate|see|match|exist|appear|list|have|show|screen|play|schedul|availab|among|on\b|program|return)|\b(no|none|zero)\b.{0,40}\b(show|screen|film|movie|match|result|listing)|\bnothing\b|\bempty\b'
