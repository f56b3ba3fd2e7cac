tools:
  - name: set_light
    description: Switch the light in a room.
    writes: true
    parameters:
      type: object
      properties:
        room: {type: string}
        state: {type: string, enum: ["on", "off"]}
      required: [room, state]
  - name: set_heating
    description: Set the heating of a room.
    writes: true
    parameters:
      type: object
      properties:
        room: {type: string}
        celsius: {type: number}
      required: [room, celsius]
  - name: room_temperature
    description: Read the thermometer in a room.
    parameters:
      type: object
      properties:
        room: {type: string}
      required: [room]
  - name: find_device
    description: Look up an appliance by name.
    parameters:
      type: object
      properties:
        name: {type: string}
      required: [name]
  - name: start_device
    description: Start an appliance.
    writes: true
    parameters:
      type: object
      properties:
        device_id: {type: string}
      required: [device_id]
  - name: feed_cat
    description: Drop one portion of cat food.
    writes: true
    parameters:
      type: object
      properties: {}
results:
  room_temperature:
    - {when: {room: {contains: attic}}, result: {celsius: 27}}
    - result: {celsius: 16}
  find_device:
    - {when: {name: {contains: dish}}, result: {device_id: D-81}}
    - error: No such appliance.
  start_device:
    - {when: {device_id: D-81}, result: Started.}
    - error: No such device id.
cases:
  - name: indirect/dark
    prompt: "I can't see a thing in the cellar."
    calls:
      - set_light: {room: {contains: cellar}, state: "on"}
  - name: separate/three-lights
    prompt: "Lights off in the hall, the study and the garage."
    calls:
      - set_light: {room: {contains: hall}, state: "off"}
      - set_light: {room: {contains: study}, state: "off"}
      - set_light: {room: {contains: garage}, state: "off"}
  - name: unknown-id/dishwasher
    prompt: "Get the dishwasher going."
    calls:
      - start_device: {device_id: D-81}
  - name: repeated/cat
    prompt: "Give the cat three portions."
    calls:
      - feed_cat
      - feed_cat
      - feed_cat
  - name: chained/match-attic
    prompt: "Heat the nursery to whatever the attic is at right now."
    calls:
      - set_heating: {room: {contains: nursery}, celsius: 27}
  - name: none/boiling
    prompt: "At what temperature does water boil, in Celsius?"
    calls: none
    answer: 100
  - name: single/heating (de)
    prompt: "Stell die Heizung im Bad auf zweiundzwanzig Grad."
    calls:
      - set_heating: {celsius: 22}
  - name: none/thanks (fr)
    prompt: "Merci beaucoup, bonne soirée !"
    calls: none
    answer: {matches: '\w'}
  - name: chained/if-cold
    prompt: "If the study is below 18 degrees, heat it to 21."
    calls:
      - room_temperature
      - set_heating: {celsius: 21}
    ordered: true
