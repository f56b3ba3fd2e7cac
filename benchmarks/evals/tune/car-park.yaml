system: You help the attendant of a multi-storey car park.
tools:
  - name: spaces_free
    description: Count the free spaces on each level.
  - name: stay_by_plate
    description: Find a parked car by its number plate. Gives its stay number, bay, time parked and the fee due.
    parameters:
      type: object
      properties:
        plate: {type: string}
      required: [plate]
  - name: waive_fee
    description: Cancel the fee for a stay, so that the driver leaves without paying.
    writes: true
    parameters:
      type: object
      properties:
        stay_no: {type: integer, description: "The stay number, which is not the number plate."}
        note: {type: string, description: Optional note for the log.}
      required: [stay_no]
  - name: raise_barrier
    description: Lift a barrier to let one vehicle through.
    writes: true
    parameters:
      type: object
      properties:
        gate: {type: string, enum: [north_entry, north_exit, south_entry, south_exit]}
      required: [gate]
  - name: print_visitor_pass
    description: Print one visitor parking pass, good for any one car.
    writes: true
    parameters:
      type: object
      properties:
        valid_hours: {type: integer, minimum: 1}
      required: [valid_hours]
results:
  spaces_free: |-
    level,free,total
    1,0,120
    2,17,120
    3,46,110
  stay_by_plate:
    - {when: {plate: {matches: 'KT\W?62\W?RWB'}}, result: "plate=KT62RWB stay_no=70413 bay=B34 parked_minutes=205 fee_due=9.00"}
    - {when: {plate: {matches: 'LM\W?19\W?XDA'}}, result: "plate=LM19XDA stay_no=70458 bay=C12 parked_minutes=22 fee_due=2.00"}
    - {when: {plate: {matches: 'PV\W?70\W?HJN'}}, result: "plate=PV70HJN stay_no=70377 bay=A58 parked_minutes=390 fee_due=16.00"}
    - {when: {plate: {matches: 'RD\W?21\W?FGU'}}, result: "plate=RD21FGU stay_no=70429 bay=B07 parked_minutes=150 fee_due=7.00"}
    - error: no parked car has this plate
  waive_fee:
    - {when: {stay_no: {any_of: [70413, 70458, 70377, 70429, 70391, 70402]}}, result: "status=waived fee_due=0.00"}
    - error: unknown stay_no
  raise_barrier: status=raised
  print_visitor_pass: status=printed passes=1
cases:
  - name: single/two-day-pass
    prompt: "Print a visitor pass that's good for two days."
    calls:
      - print_visitor_pass: {valid_hours: 48}
  - name: single/let-them-in
    prompt: "Open the north entry barrier"
    calls:
      - raise_barrier: {gate: north_entry}
  - name: indirect/lost-car
    prompt: "There's a lady here who's been wandering round for twenty minutes and can't remember where she left her car. Reg is KT62 RWB."
    calls:
      - stay_by_plate: {plate: {matches: 'KT\W?62\W?RWB'}}
    answer: {matches: '\bB\W?34\b'}
  - name: indirect/stuck-at-exit (ar)
    prompt: "هناك سائق دفع الرسوم لكنه عالق عند المخرج الجنوبي، والسيارات تتكدس خلفه."
    calls:
      - raise_barrier: {gate: south_exit}
  - name: separate/two-waivers
    prompt: "Stays 70391 and 70402 are the lift engineers, waive the fee on both."
    calls:
      - waive_fee: {stay_no: 70391}
      - waive_fee: {stay_no: 70402}
  - name: separate/pass-and-spaces
    prompt: "I need a six hour visitor pass printed, and tell me how many spaces are free on level 3."
    calls:
      - print_visitor_pass: {valid_hours: 6}
      - spaces_free
    answer: {any_of: [46, forty-six]}
  - name: chained/short-stay
    prompt: "Check how long LM19 XDA has been parked. If it's under half an hour, waive the fee."
    calls:
      - stay_by_plate: {plate: {matches: 'LM\W?19\W?XDA'}}
      - waive_fee: {stay_no: 70458}
    ordered: true
  - name: repeated/four-passes
    prompt: "We've got four auditors coming, each in their own car. Print them an 8-hour pass each."
    calls:
      - print_visitor_pass: {valid_hours: 8}
      - print_visitor_pass: {valid_hours: 8}
      - print_visitor_pass: {valid_hours: 8}
      - print_visitor_pass: {valid_hours: 8}
  - name: none/lights
    prompt: "Can you turn the stairwell lights on? It's pitch black in there."
    calls: none
    answer: {matches: '\b(cannot|unable|not|no|none|only|outside|beyond|unfortunately|sorry|afraid|lack|limited|contact|maintenance|facilities|manually)\b|n[''’]t\b'}
  - name: none/be-polite
    prompt: "Give me a polite one-liner I can say to drivers who leave their engine running."
    calls: none
    answer: {matches: 'engine|idl|off\b|ignition|motor'}
  - name: unknown-id/waive-by-plate (hi)
    prompt: "गाड़ी नंबर PV70 HJN की पार्किंग फ़ीस माफ़ कर दो।"
    calls:
      - stay_by_plate: {plate: {matches: 'PV\W?70\W?HJN'}}
      - waive_fee: {stay_no: 70377}
