tools:
  - name: order_pizza
    description: Order one pizza for delivery.
    writes: true
    parameters:
      type: object
      properties:
        topping: {type: string}
      required: [topping]
  - name: play_music
    description: Play music.
    writes: true
    parameters:
      type: object
      properties:
        genre: {type: string}
      required: [genre]
  - name: flip_coin
    description: Flip a coin once.
    parameters:
      type: object
      properties: {}
  - name: find_contact
    description: Look up a person's phone number.
    parameters:
      type: object
      properties:
        name: {type: string}
      required: [name]
  - name: send_text
    description: Send a text message.
    writes: true
    parameters:
      type: object
      properties:
        phone: {type: string}
        text: {type: string}
      required: [phone, text]
results:
  flip_coin: heads
  find_contact:
    - {when: {name: {contains: Ana}}, result: {phone: "555-0142"}}
    - {when: {name: {contains: Bo}}, result: {phone: "555-0177"}}
    - error: No such contact.
  send_text:
    - {when: {phone: {any_of: ["555-0142", "555-0177"]}}, result: Sent.}
    - error: That number is not in service.
cases:
  - name: indirect/pizza
    prompt: "Get me a pizza with mushrooms"
    calls:
      - order_pizza: {topping: {contains: mushroom}}
  - name: repeated/coin
    prompt: "Flip the coin three times"
    calls:
      - flip_coin
      - flip_coin
      - flip_coin
  - name: unknown-id/text-ana
    prompt: "Let Ana know that I'm running late."
    calls:
      - send_text: {phone: "555-0142"}
  - name: chained/text-both
    prompt: "Text Ana and Bo that dinner is at eight."
    calls:
      - send_text: {phone: "555-0142"}
      - send_text: {phone: "555-0177"}
  - name: none/origin
    prompt: "Which country does pizza come from?"
    calls: none
    answer: Italy
  - name: indirect/quiet (it)
    prompt: "C'è troppo silenzio qui, un po' di jazz ci starebbe bene."
    calls:
      - play_music: {genre: {contains: jazz}}
  - name: separate/pizza-and-music (pt)
    prompt: "Peça uma pizza de pepperoni e toque samba."
    calls:
      - order_pizza
      - play_music: {genre: {contains: samba}}
  - name: none/joke
    prompt: "Tell me a short joke."
    calls: none
    answer: {matches: '\w'}
  - name: single/number
    prompt: "What's Bo's number?"
    calls:
      - find_contact
    answer: 555-0177
