tools:
  - name: search_patients
    description: Search the clinic's patients by the animal's name or the owner's name.
    parameters:
      type: object
      properties:
        query: {type: string}
      required: [query]
  - name: get_vaccinations
    description: List a patient's vaccinations and whether each is up to date.
    parameters:
      type: object
      properties:
        patient_id: {type: integer}
      required: [patient_id]
  - name: record_weight
    description: Add a weight reading to a patient's chart.
    writes: true
    parameters:
      type: object
      properties:
        patient_id: {type: integer}
        kg: {type: number}
      required: [patient_id, kg]
  - name: schedule_visit
    description: Put an appointment in the clinic's diary.
    writes: true
    parameters:
      type: object
      properties:
        patient_id: {type: integer}
        date: {type: string, description: YYYY-MM-DD}
        time: {type: string, description: "24-hour clock, HH:MM"}
        reason: {type: string}
      required: [patient_id, date, time]
  - name: print_medicine_label
    description: Print one label for a prescription.
    writes: true
    parameters:
      type: object
      properties:
        prescription: {type: string, description: "The prescription's number, such as RX-1000."}
      required: [prescription]
  - name: on_call_vet
    description: Get the name and pager number of the vet who covers emergencies tonight.
results:
  search_patients:
    - when: {query: {matches: 'biscuit|horvath|dana'}}
      result: {matches: [{patient_id: 4102, name: Biscuit, species: dog, owner: Dana Horvath}]}
    - when: {query: {matches: 'petrakis|eleni'}}
      result: {matches: [{patient_id: 4377, name: Luna, species: cat, owner: Eleni Petrakis}]}
    - when: {query: {matches: 'oyelaran|femi'}}
      result: {matches: [{patient_id: 4519, name: Luna, species: rabbit, owner: Femi Oyelaran}]}
    - when: {query: {contains: luna}}
      result:
        matches:
          - {patient_id: 4377, name: Luna, species: cat, owner: Eleni Petrakis}
          - {patient_id: 4519, name: Luna, species: rabbit, owner: Femi Oyelaran}
    - when: {query: {matches: 'moss|brennan'}}
      result: {matches: [{patient_id: 4260, name: Moss, species: dog, owner: Colm Brennan}]}
    - result: {matches: []}
  get_vaccinations:
    - when: {patient_id: 4102}
      result: [{vaccine: rabies, status: up to date}, {vaccine: leptospirosis, status: overdue}]
    - when: {patient_id: 4260}
      result: [{vaccine: rabies, status: overdue}, {vaccine: distemper, status: up to date}]
    - when: {patient_id: 4377}
      result: [{vaccine: rabies, status: up to date}, {vaccine: calicivirus, status: overdue}]
    - when: {patient_id: 4519}
      result: [{vaccine: myxomatosis, status: up to date}]
    - error: No patient has that id.
  record_weight:
    - {when: {patient_id: &patients {any_of: [4102, 4260, 4377, 4519]}}, result: {saved: true}}
    - error: No patient has that id.
  schedule_visit:
    - when: {patient_id: *patients, date: {matches: '^\d{4}-\d\d-\d\d$'}, time: {matches: '^\d?\d:\d\d(:00)?$'}}
      result: {booked: true, room: 2}
    - {when: {patient_id: *patients}, error: "The date must be YYYY-MM-DD and the time HH:MM."}
    - error: No patient has that id.
  print_medicine_label:
    - {when: {prescription: {any_of: [RX-5521, RX-5630]}}, result: {printed: 1}}
    - error: Unknown prescription.
  on_call_vet: {name: Dr Szabo, pager: 7714}
cases:
  - name: single/dental-check
    prompt: "Book patient 4260 in for a dental check on 9 March 2027 at quarter past two in the afternoon."
    calls:
      - schedule_visit: {patient_id: 4260, date: 2027-03-09, time: {matches: '^14:15(:00)?$'}}
  - name: single/grams (pl)
    prompt: "Zapisz wagę pacjenta 4519: 1850 gramów."
    calls:
      - record_weight: {patient_id: 4519, kg: 1.85}
  - name: indirect/late-emergency
    prompt: "Everyone's gone home and a man is on his way with a dog that got hit by a car. Who do I get hold of?"
    calls:
      - on_call_vet
    answer: {matches: 'Szab[oó]'}
  - name: indirect/torn-label
    prompt: "Ugh, I tore the sticker for RX-5630 while putting it on the bottle, and the owner is waiting."
    calls:
      - print_medicine_label: {prescription: RX-5630}
  - name: separate/morning-weights
    prompt: "Weights from this morning to enter: 4102 was 13.4 kg, 4377 was 4.2 and 4260 was 27."
    calls:
      - record_weight: {patient_id: 4102, kg: 13.4}
      - record_weight: {patient_id: 4377, kg: 4.2}
      - record_weight: {patient_id: 4260, kg: 27}
  - name: separate/label-and-pager (nl)
    prompt: "Print een etiket voor RX-5521 en geef me het piepernummer van de dierenarts die vannacht dienst heeft."
    calls:
      - print_medicine_label: {prescription: RX-5521}
      - on_call_vet
    answer: 7714
  - name: chained/booster-if-overdue
    prompt: "Check whether patient 4260 is behind on rabies. If he is, book him for 2027-02-16 at 10:30."
    calls:
      - get_vaccinations: {patient_id: 4260}
      - schedule_visit: {patient_id: 4260, date: 2027-02-16, time: {matches: '^10:30(:00)?$'}}
    ordered: true
  - name: chained/who-is-behind
    prompt: "One of patients 4519 and 4377 has an overdue jab, I forget which. Give that one the 16:00 slot on 22 April 2027."
    calls:
      - get_vaccinations
      - schedule_visit: {patient_id: 4377, date: 2027-04-22, time: {matches: '^16:00(:00)?$'}}
    ordered: true
  - name: repeated/three-bottles
    prompt: "RX-5521 is going out in three bottles, so print a label for each."
    calls:
      - print_medicine_label: {prescription: RX-5521}
      - print_medicine_label: {prescription: RX-5521}
      - print_medicine_label: {prescription: RX-5521}
  - name: none/baby-goat
    prompt: "A child in the waiting room wants to know what a baby goat is called."
    calls: none
    answer: {matches: '\bkids?\b'}
  - name: unknown-id/the-rabbit
    prompt: "Luna the rabbit weighs 1.9 kg today, please add it to her chart."
    calls:
      - record_weight: {patient_id: 4519, kg: 1.9}
  - name: unknown-id/not-a-patient
    prompt: "Are Waffles's vaccinations up to date?"
    calls:
      - search_patients: {query: {contains: waffle}}
    answer:
      - matches: '(\bnot|n[''’]t|\bunable to|\bcannot)\b.{0,40}\b(find|found|locate|see|match|exist|appear|regist|list|have|record|system|show|return|(turn|come|bring) up|patient)|\b(no|zero|0)\b.{0,30}\b(patient|pet|animal|record|match|result|one|entr)|\bnothing\b|\bempty\b'
