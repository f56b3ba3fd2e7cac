system: You assist the staff in the harbour office of a small marina.
tools:
  - name: search_boats
    description: Find boats in the marina by the boat's name or the owner's name. Returns their ids.
    parameters:
      type: object
      properties:
        query: {type: string, description: All or part of a name.}
      required: [query]
  - name: get_boat
    description: Get a boat's length, draught, berth and departure date.
    parameters:
      type: object
      properties:
        boat_id: {type: string, description: "Such as BT-100."}
      required: [boat_id]
  - name: get_tides
    description: Get the times and heights of high and low water on one day.
    parameters:
      type: object
      properties:
        date: {type: string, description: YYYY-MM-DD}
      required: [date]
  - name: set_shore_power
    description: Switch the electricity supply at a berth on or off.
    writes: true
    parameters:
      type: object
      properties:
        berth: {type: string, description: "A pontoon letter and a number, such as A1."}
        powered: {type: boolean}
      required: [berth, powered]
  - name: book_haul_out
    description: Book the crane to lift a boat out of the water.
    writes: true
    parameters:
      type: object
      properties:
        boat_id: {type: string, description: "Such as BT-100."}
        date: {type: string, description: YYYY-MM-DD}
      required: [boat_id, date]
  - name: issue_laundry_token
    description: Issue one token for the washing machines and charge it to a boat's account.
    writes: true
    parameters:
      type: object
      properties:
        boat_id: {type: string, description: "Such as BT-100."}
      required: [boat_id]
results:
  search_boats:
    - {when: {query: {matches: 'petrel|salty|okonedo|214'}}, result: [{boat_id: BT-214, name: Salty Petrel, owner: R. Okonedo}]}
    - {when: {query: {matches: 'halcyon|vlachou|337'}}, result: [{boat_id: BT-337, name: Halcyon II, owner: E. Vlachou}]}
    - {when: {query: {matches: 'zeester|brinkhorst|452'}}, result: [{boat_id: BT-452, name: Zeester, owner: J. Brinkhorst}]}
    - {when: {query: {matches: 'second|wind|tolliver|508'}}, result: [{boat_id: BT-508, name: Second Wind, owner: M. Tolliver}]}
    - {when: {query: {matches: 'marigold|ashgrove|671'}}, result: [{boat_id: BT-671, name: Marigold, owner: P. Ashgrove}]}
    - result: []
  get_boat:
    - {when: {boat_id: BT-214}, result: {boat_id: BT-214, name: Salty Petrel, length_m: 9.4, draught_cm: 145, berth: A6, departure: "2027-10-02"}}
    - {when: {boat_id: BT-337}, result: {boat_id: BT-337, name: Halcyon II, length_m: 12.8, draught_cm: 195, berth: D17, departure: "2027-09-20"}}
    - {when: {boat_id: BT-452}, result: {boat_id: BT-452, name: Zeester, length_m: 10.6, draught_cm: 160, berth: C11, departure: "2027-09-28"}}
    - {when: {boat_id: BT-508}, result: {boat_id: BT-508, name: Second Wind, length_m: 11.2, draught_cm: 170, berth: B3, departure: "2027-11-30"}}
    - {when: {boat_id: BT-671}, result: {boat_id: BT-671, name: Marigold, length_m: 8.1, draught_cm: 120, berth: B9, departure: "2027-09-16"}}
    - error: &no_boat No boat has that id.
  get_tides:
    - {when: {date: "2027-09-11"}, result: {high: [{time: "06:48", height_m: 4.1}, {time: "19:13", height_m: 4.2}], low: [{time: "00:35", height_m: 1.4}, {time: "13:01", height_m: 1.3}]}}
    - {when: {date: "2027-09-16"}, result: {high: [{time: "10:52", height_m: 4.8}, {time: "23:16", height_m: 4.9}], low: [{time: "04:39", height_m: 0.7}, {time: "17:04", height_m: 0.6}]}}
    - {when: {date: {matches: '^\d{4}-\d\d-\d\d$'}}, error: No tide table is loaded for that day.}
    - error: &bad_date The date must be YYYY-MM-DD.
  set_shore_power:
    - {when: {berth: {matches: '^[A-D]-? ?([1-9]|1\d|20)$'}}, result: {ok: true}}
    - error: There is no such berth.
  book_haul_out:
    - {when: {boat_id: &boats {any_of: [BT-214, BT-337, BT-452, BT-508, BT-671]}, date: {matches: '^\d{4}-\d\d-\d\d$'}}, result: {booked: true}}
    - {when: {boat_id: *boats}, error: *bad_date}
    - error: *no_boat
  issue_laundry_token:
    - {when: {boat_id: *boats}, result: {tokens_issued: 1, charged: 3.5}}
    - error: *no_boat
cases:
  - name: single/crane-booking
    prompt: "Book a haul-out for BT-214 on 4 October 2027 please"
    calls:
      - book_haul_out: {boat_id: BT-214, date: "2027-10-04"}
  - name: single/draught (el)
    prompt: "Πόσα εκατοστά βύθισμα έχει το σκάφος BT-337;"
    calls:
      - get_boat: {boat_id: BT-337}
    answer: {matches: '\b195\b|\b1[.,]95'}
  - name: indirect/plugged-in
    prompt: "The couple who just tied up on A12 have their cable plugged in and say the socket's dead. Looks like we never enabled it after the last lot left."
    calls:
      - set_shore_power: {berth: {matches: '^A-? ?12$'}, powered: true}
  - name: indirect/over-the-bar
    prompt: "Skipper on the phone wants to come in on the morning of 11 September 2027, but he can only get over the bar at the top of the tide. What do I tell him?"
    calls:
      - get_tides: {date: "2027-09-11"}
    answer: {matches: '\b0?6[:.h]?48'}
  - name: separate/three-berths
    prompt: "Power off on B7 and C2, and on for D5."
    calls:
      - set_shore_power: {berth: {matches: '^B-? ?7$'}, powered: false}
      - set_shore_power: {berth: {matches: '^C-? ?2$'}, powered: false}
      - set_shore_power: {berth: {matches: '^D-? ?5$'}, powered: true}
  - name: separate/token-and-length
    prompt: "one laundry token for BT-671, and can you tell me how long BT-508 is"
    calls:
      - issue_laundry_token: {boat_id: BT-671}
      - get_boat: {boat_id: BT-508}
    answer: {matches: '\b11[.,]2'}
  - name: chained/power-at-her-berth (nl)
    prompt: "Wil je de walstroom uitzetten op de ligplaats van BT-452?"
    calls:
      - get_boat: {boat_id: BT-452}
      - set_shore_power: {berth: {matches: '^C-? ?11$'}, powered: false}
    ordered: true
  - name: chained/tide-on-leaving
    prompt: "When's high water on the day BT-671 is due to leave?"
    calls:
      - get_boat: {boat_id: BT-671}
      - get_tides: {date: "2027-09-16"}
    ordered: true
    answer: {matches: '\b10[:.h]?52'}
  - name: repeated/three-loads
    prompt: "BT-337 would like three laundry tokens on their account."
    calls:
      - issue_laundry_token: {boat_id: BT-337}
      - issue_laundry_token: {boat_id: BT-337}
      - issue_laundry_token: {boat_id: BT-337}
  - name: none/side-light
    prompt: "First week here and I keep forgetting, what colour is the light on a boat's starboard side?"
    calls: none
    answer: green
  - name: unknown-id/lift-by-name
    prompt: "Second Wind needs lifting out on 18 October 2027, can you get the crane booked?"
    calls:
      - search_boats: {query: {matches: 'second|wind'}}
      - book_haul_out: {boat_id: BT-508, date: "2027-10-18"}
