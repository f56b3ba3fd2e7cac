system: You help the counter staff of a tool and equipment hire depot.
tools:
  - name: FindEquipment
    description: Search the hire catalogue by English keyword. Gives item codes, daily rates and how many are in the yard.
    parameters:
      type: object
      properties:
        Keyword: {type: string}
      required: [Keyword]
  - name: DescribeHire
    description: Show a hire contract, with its customer, item code, due date and deposit.
    parameters:
      type: object
      properties:
        HireNo: {type: string, description: "Such as H1000."}
      required: [HireNo]
  - name: StartHire
    description: Hire out one unit of an item to a customer, from today. Each unit gets its own contract.
    writes: true
    parameters:
      type: object
      properties:
        ItemCode: {type: string, description: A code from the catalogue.}
        Customer: {type: string, description: The name of the person or firm.}
        Days: {type: integer, minimum: 1}
      required: [ItemCode, Customer, Days]
  - name: ProlongHire
    description: Add days to a running hire.
    writes: true
    parameters:
      type: object
      properties:
        HireNo: {type: string}
        ExtraDays: {type: integer, minimum: 1}
      required: [HireNo, ExtraDays]
  - name: EndHire
    description: Record that the item has been returned, and stop the charges.
    writes: true
    parameters:
      type: object
      properties:
        HireNo: {type: string}
        Condition: {type: string, enum: [Good, Damaged], default: Good}
      required: [HireNo]
results:
  FindEquipment:
    - {when: {Keyword: {matches: 'cement|concrete|mixer|MX-?130'}}, result: {Items: [{ItemCode: MX-130, Name: Cement mixer, DailyRate: 18, InYard: 4}], Count: 1}}
    - {when: {Keyword: {matches: 'dehumid|DH-?45'}}, result: {Items: [{ItemCode: DH-45, Name: Dehumidifier, DailyRate: 14, InYard: 7}], Count: 1}}
    - {when: {Keyword: {matches: 'floor|sand|FS-?20'}}, result: {Items: [{ItemCode: FS-20, Name: Floor sander, DailyRate: 32, InYard: 2}], Count: 1}}
    - {when: {Keyword: {matches: 'generat|GN-?30'}}, result: {Items: [{ItemCode: GN-30, Name: Petrol generator, DailyRate: 27, InYard: 3}], Count: 1}}
    - {when: {Keyword: {matches: 'pressure|washer|PW-?16'}}, result: {Items: [{ItemCode: PW-16, Name: Pressure washer, DailyRate: 23, InYard: 5}], Count: 1}}
    - result: {Items: [], Count: 0}
  DescribeHire:
    - {when: {HireNo: H5204}, result: {HireNo: H5204, Customer: Tarnwell Builders, ItemCode: MX-130, Due: 2027-04-16, Deposit: 120}}
    - {when: {HireNo: H5231}, result: {HireNo: H5231, Customer: Lena Corvane, ItemCode: FS-20, Due: 2027-04-13, Deposit: 175}}
    - {when: {HireNo: H5267}, result: {HireNo: H5267, Customer: Oxbury Events, ItemCode: GN-30, Due: 2027-04-19, Deposit: 240}}
    - {when: {HireNo: H5288}, result: {HireNo: H5288, Customer: Tarnwell Builders, ItemCode: PW-16, Due: 2027-04-14, Deposit: 85}}
    - error: "HireNotFoundException: the hire number does not exist."
  StartHire:
    - {when: {ItemCode: {any_of: [MX-130, DH-45, FS-20, GN-30, PW-16]}}, result: {Status: Started, Units: 1}}
    - error: "ItemNotFoundException: the item code is not in the catalogue."
  ProlongHire:
    - {when: {HireNo: &hires {any_of: [H5204, H5231, H5267, H5288]}}, result: {Status: Prolonged}}
    - error: "HireNotFoundException: the hire number does not exist."
  EndHire:
    - {when: {HireNo: *hires}, result: {Status: Ended}}
    - error: "HireNotFoundException: the hire number does not exist."
cases:
  - name: single/two-weeks
    prompt: "Extend H5204 by 2 weeks."
    calls:
      - ProlongHire: {HireNo: H5204, ExtraDays: 14}
  - name: indirect/back-in-pieces
    prompt: "The sander on H5231 has just been dropped back at the counter, with a cracked casing and the cable cut through."
    calls:
      - EndHire: {HireNo: H5231, Condition: Damaged}
  - name: indirect/job-overran (pt)
    prompt: "O cliente do contrato H5267 ligou: o evento atrasou e ele vai precisar do gerador por mais três dias."
    calls:
      - ProlongHire: {HireNo: H5267, ExtraDays: 3}
  - name: separate/one-back-one-out
    prompt: "H5288 is back, all fine, so close it off. And put a GN-30 out to Petra Halloway for four days."
    calls:
      - EndHire: {HireNo: H5288, Condition: Good}
      - StartHire: {ItemCode: GN-30, Customer: {contains: Halloway}, Days: 4}
  - name: separate/two-deposits
    prompt: "How much deposit are we holding on H5231, and how much on H5267?"
    calls:
      - DescribeHire: {HireNo: H5231}
      - DescribeHire: {HireNo: H5267}
    answer: [175, 240]
  - name: chained/same-again
    prompt: "The customer on H5267 wants a second one of the same item, for 5 days. Set that up please."
    calls:
      - DescribeHire: {HireNo: H5267}
      - StartHire: {ItemCode: GN-30, Customer: {contains: Oxbury}, Days: 5}
    ordered: true
  - name: chained/due-first
    prompt: "Out of H5204 and H5288, add two days to the one that's due back first."
    calls:
      - DescribeHire: {HireNo: H5204}
      - DescribeHire: {HireNo: H5288}
      - ProlongHire: {HireNo: H5288, ExtraDays: 2}
  - name: repeated/flooded-basement
    prompt: "Hire out three DH-45 dehumidifiers to Marlowe Dry Ltd, ten days each."
    calls:
      - StartHire: &dry {ItemCode: DH-45, Customer: {contains: Marlowe}, Days: 10}
      - StartHire: *dry
      - StartHire: *dry
  - name: none/morning
    prompt: "Morning! Dead quiet in here today. How are you doing?"
    calls: none
    answer: {matches: '\w'}
  - name: none/translate (fr)
    prompt: "Comment dit-on « bonne journée » en anglais ? C'est pour saluer un client."
    calls: none
    answer: {matches: '\b(good|nice|great|lovely|wonderful|pleasant) (day|one)\b'}
  - name: unknown-id/not-stocked
    prompt: "Put a wood chipper out on hire to Sam Ridgewick for two days."
    calls:
      - FindEquipment: {Keyword: {matches: 'wood|chip|shred'}}
    answer: {matches: '\b(no|not|none|nothing|cannot|unable|unavailable|zero|0|empty|without|failed|unfortunately|sorry)\b|n[''’]t\b'}
