system: You keep track of the user's wine cellar at home.
tools:
  - name: catalogue
    description: List the wines in the cellar, with the code and name of each.
  - name: bottleinfo
    description: Where a wine is kept, how many bottles are left and the year to drink it by.
    parameters:
      type: object
      properties:
        code: {type: string, description: "Wine code, such as W01."}
      required: [code]
  - name: uncork
    description: Take one bottle of a wine off the count, because it has been opened or is gone.
    writes: true
    parameters:
      type: object
      properties:
        code: {type: string, description: Wine code.}
      required: [code]
  - name: reshelve
    description: Record that a wine is now kept on another rack.
    writes: true
    parameters:
      type: object
      properties:
        code: {type: string, description: Wine code.}
        rack: {type: string, enum: [A, B, C, D, E]}
      required: [code, rack]
  - name: score
    description: Save the user's rating of a wine.
    writes: true
    parameters:
      type: object
      properties:
        code: {type: string, description: Wine code.}
        stars: {type: integer, minimum: 1, maximum: 5}
      required: [code, stars]
  - name: rebuy
    description: Order more bottles of a wine from the merchant.
    writes: true
    parameters:
      type: object
      properties:
        code: {type: string, description: Wine code.}
        bottles: {type: integer, minimum: 1}
      required: [code, bottles]
results:
  catalogue: |-
    | Code | Wine |
    |---|---|
    | W14 | Rioja Reserva 2018 |
    | W22 | Chablis 2022 |
    | W35 | Barolo 2016 |
    | W49 | Malbec 2021 |
    | W57 | Prosecco |
  bottleinfo:
    - {when: {code: W14}, result: "**W14 Rioja Reserva 2018**\n- Rack: B\n- Bottles left: 7\n- Drink by: 2031"}
    - {when: {code: W22}, result: "**W22 Chablis 2022**\n- Rack: A\n- Bottles left: 4\n- Drink by: 2029"}
    - {when: {code: W35}, result: "**W35 Barolo 2016**\n- Rack: E\n- Bottles left: 3\n- Drink by: 2038"}
    - {when: {code: W49}, result: "**W49 Malbec 2021**\n- Rack: C\n- Bottles left: 2\n- Drink by: 2030"}
    - {when: {code: W57}, result: "**W57 Prosecco**\n- Rack: A\n- Bottles left: 9\n- Drink by: 2028"}
    - error: &unknown Unknown wine code.
  uncork:
    - {when: {code: &wines {any_of: [W14, W22, W35, W49, W57]}}, result: "✓ 1 bottle taken off"}
    - error: *unknown
  reshelve:
    - {when: {code: *wines}, result: "✓ rack changed"}
    - error: *unknown
  score:
    - {when: {code: *wines}, result: "✓ rating saved"}
    - error: *unknown
  rebuy:
    - {when: {code: *wines}, result: "✓ order placed"}
    - error: *unknown
cases:
  - name: single/four-stars (zh)
    prompt: "给 W14 打四颗星。"
    calls:
      - score: {code: W14, stars: 4}
  - name: single/half-a-dozen
    prompt: "Order another half dozen of W22."
    calls:
      - rebuy: {code: W22, bottles: 6}
  - name: indirect/dropped-one
    prompt: "ugh, just dropped a bottle of W57 on the cellar steps. glass everywhere, and now the count's wrong too"
    calls:
      - uncork: {code: W57}
  - name: indirect/saving-it
    prompt: "I was hoping to save W35 for our anniversary in 2034, but I'm worried it'll be past its best by then."
    calls:
      - bottleinfo: {code: W35}
    answer: {matches: '2038|\b(four|4) (more )?years|\b(fine|good|safe|within|still)\b'}
  - name: separate/two-moves
    prompt: "Had a tidy up. W14 is on rack D now and W57 is on rack C, can you update them?"
    calls:
      - reshelve: {code: W14, rack: D}
      - reshelve: {code: W57, rack: C}
  - name: separate/rate-and-count
    prompt: "Give W49 five stars, and tell me how many bottles of W14 I have left."
    calls:
      - score: {code: W49, stars: 5}
      - bottleinfo: {code: W14}
    answer: {any_of: [7, seven]}
  - name: chained/up-to-twelve
    prompt: "I want to get back up to 12 bottles of W22. Order however many I'm short."
    calls:
      - bottleinfo: {code: W22}
      - rebuy: {code: W22, bottles: 8}
    ordered: true
  - name: repeated/two-at-dinner (it)
    prompt: "Ieri a cena abbiamo aperto due bottiglie di W14, toglile dal conteggio."
    calls:
      - uncork: {code: W14}
      - uncork: {code: W14}
  - name: none/decanting
    prompt: "Why do people decant red wine?"
    calls: none
    answer: {matches: 'sediment|\bair|aerat|oxygen|breath|tannin|aroma'}
  - name: none/magnum
    prompt: "how many normal bottles is a magnum again"
    calls: none
    answer: {matches: '\b(2|two|twice|double)\b|\b2x'}
  - name: unknown-id/by-grape (ru)
    prompt: "Закажи ещё три бутылки моего Malbec."
    calls:
      - catalogue
      - rebuy: {code: W49, bottles: 3}
