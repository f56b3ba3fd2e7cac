system: You help the counter staff of a dry cleaner's.
tools:
  - name: dockets_for_customer
    description: Find a customer's open dockets by name.
    parameters:
      type: object
      properties:
        customer: {type: string, description: "The customer's name, or part of it."}
      required: [customer]
  - name: view_docket
    description: Show the garments on a docket, how far along they are and what is owed.
    parameters:
      type: object
      properties:
        docket: {type: string, description: "Docket number, such as D-1000."}
      required: [docket]
  - name: make_express
    description: Move a docket to the express service, so that it is ready by 5 pm today instead of in three days.
    writes: true
    parameters:
      type: object
      properties:
        docket: {type: string, description: Docket number.}
      required: [docket]
  - name: add_treatment
    description: Add an extra treatment to a docket.
    writes: true
    parameters:
      type: object
      properties:
        docket: {type: string, description: Docket number.}
        treatment: {type: string, enum: [starch, stain_removal, waterproofing, moth_proofing]}
      required: [docket, treatment]
  - name: record_collection
    description: Record that the customer has collected the garments on a docket.
    writes: true
    parameters:
      type: object
      properties:
        docket: {type: string, description: Docket number.}
      required: [docket]
  - name: stamp_loyalty_card
    description: Put one stamp on a loyalty card.
    writes: true
    parameters:
      type: object
      properties:
        card: {type: string, description: "Card number, such as LC100."}
      required: [card]
results:
  dockets_for_customer:
    - {when: {customer: {matches: 'okafor|grace'}}, result: "Grace Okafor has one open docket, D-4471, for a silk dress."}
    - {when: {customer: {matches: 'lindqvist|peter'}}, result: "Peter Lindqvist has one open docket, D-4408, for five shirts."}
    - error: No customer of that name has an open docket.
  view_docket:
    - {when: {docket: D-4408}, result: "Docket D-4408 is five shirts, waiting to be cleaned. The customer owes 17.50."}
    - {when: {docket: D-4415}, result: "Docket D-4415 is a wool suit, ready on rail 6. The customer owes 23.00."}
    - {when: {docket: D-4432}, result: "Docket D-4432 is a trench coat, waiting to be cleaned. The customer owes 19.00."}
    - {when: {docket: D-4450}, result: "Docket D-4450 is two pairs of curtains, ready on rail 12. The customer owes 64.00."}
    - {when: {docket: D-4466}, result: "Docket D-4466 is a dinner jacket, waiting to be cleaned. The customer owes 15.00."}
    - {when: {docket: D-4471}, result: "Docket D-4471 is a silk dress, waiting to be cleaned. The customer owes 21.00."}
    - error: There is no docket with that number.
  make_express:
    - {when: {docket: &dockets {any_of: [D-4408, D-4415, D-4432, D-4450, D-4466, D-4471]}}, result: "The docket is now express and will be ready by 5 pm today."}
    - error: There is no docket with that number.
  add_treatment:
    - {when: {docket: *dockets}, result: The treatment has been added to the docket.}
    - error: There is no docket with that number.
  record_collection:
    - {when: {docket: *dockets}, result: The docket is marked as collected.}
    - error: There is no docket with that number.
  stamp_loyalty_card:
    - {when: {card: {any_of: [LC238, LC571]}}, result: One stamp has been added.}
    - error: There is no loyalty card with that number.
cases:
  - name: single/starch
    prompt: "Put starch on D-4408 please"
    calls:
      - add_treatment: {docket: D-4408, treatment: starch}
  - name: single/amount-owed (es)
    prompt: "Mira el resguardo D-4450 y dime cuánto debe el cliente."
    calls:
      - view_docket: {docket: D-4450}
    answer: {any_of: [64, sesenta y cuatro]}
  - name: indirect/needed-tonight
    prompt: "The man with D-4466 just rang. His do has been moved to this evening, so three days is no good to him."
    calls:
      - make_express: {docket: D-4466}
  - name: indirect/gone-home
    prompt: "D-4415's owner has just paid and walked out with his suit"
    calls:
      - record_collection: {docket: D-4415}
  - name: separate/two-collected
    prompt: "Mark D-4415 and D-4450 as collected."
    calls:
      - record_collection: {docket: D-4415}
      - record_collection: {docket: D-4450}
  - name: separate/three-jobs
    prompt: "few things: waterproofing on D-4432, make D-4408 express, and give card LC571 a stamp"
    calls:
      - add_treatment: {docket: D-4432, treatment: waterproofing}
      - make_express: {docket: D-4408}
      - stamp_loyalty_card: {card: LC571}
  - name: chained/express-if-not-ready (de)
    prompt: "Schau mal, ob D-4432 schon fertig ist. Falls nicht, stell den Auftrag bitte auf Express um."
    calls:
      - view_docket: {docket: D-4432}
      - make_express: {docket: D-4432}
    ordered: true
  - name: chained/which-is-the-coat
    prompt: "One of D-4466 and D-4432 is a trench coat, I can't remember which. That one needs moth proofing."
    calls:
      - view_docket: {docket: {any_of: [D-4466, D-4432]}}
      - add_treatment: {docket: D-4432, treatment: moth_proofing}
    ordered: true
  - name: repeated/missed-stamps
    prompt: "We forgot to stamp LC238 on her last few visits. Can you give her three stamps?"
    calls:
      - stamp_loyalty_card: {card: LC238}
      - stamp_loyalty_card: {card: LC238}
      - stamp_loyalty_card: {card: LC238}
  - name: none/why-dry
    prompt: "A customer asked me why it's called dry cleaning when the clothes go in a liquid. What do I tell her?"
    calls: none
    answer: {matches: 'water|solvent|chemical'}
  - name: unknown-id/lost-slip
    prompt: "Add stain removal to Mrs Okafor's dress. She's lost her slip."
    calls:
      - dockets_for_customer: {customer: {contains: okafor}}
      - add_treatment: {docket: D-4471, treatment: stain_removal}
