system: You are the assistant of a town council's rubbish and recycling service.
tools:
  - name: match-address
    description: Find the property reference for a street address.
    parameters:
      type: object
      properties:
        address: {type: string, description: House number and street.}
      required: [address]
  - name: pickup-days
    description: The day of the week on which each of a property's bins is emptied, and the size of each bin.
    parameters:
      type: object
      properties:
        property_ref: {type: string, description: "Property reference, such as PR1000."}
      required: [property_ref]
  - name: report-missed-bin
    description: Report that a bin was not emptied, so that a crew comes back for it.
    writes: true
    parameters:
      type: object
      properties:
        property_ref: {type: string, description: Property reference.}
        bin: {type: string, enum: [general, recycling, garden]}
      required: [property_ref, bin]
  - name: replace-bin
    description: Deliver a new bin in place of one that is damaged, lost or the wrong size.
    writes: true
    parameters:
      type: object
      properties:
        property_ref: {type: string, description: Property reference.}
        bin: {type: string, enum: [general, recycling, garden]}
        litres: {type: integer, enum: [140, 240, 360], description: Leave out to keep the same size.}
      required: [property_ref, bin]
  - name: arrange-bulky-pickup
    description: Have one large item, such as furniture or an appliance, taken away from a property on the next round.
    writes: true
    parameters:
      type: object
      properties:
        property_ref: {type: string, description: Property reference.}
        item: {type: string, description: What the item is.}
      required: [property_ref, item]
  - name: deliver-liner-roll
    description: Deliver one free roll of liners for the food waste caddy.
    writes: true
    parameters:
      type: object
      properties:
        property_ref: {type: string, description: Property reference.}
      required: [property_ref]
results:
  match-address:
    - {when: {address: {all_of: [{contains: 18}, {contains: heron}]}}, result: "property_ref=PR7730 address=18 Heron Close"}
    - error: status=error reason=address_not_found
  pickup-days:
    - when: {property_ref: PR2094}
      result: |-
        bin=general day=Monday litres=240
        bin=recycling day=Thursday litres=240
        bin=garden day=Friday litres=240
    - when: {property_ref: PR3318}
      result: |-
        bin=general day=Tuesday litres=240
        bin=recycling day=Friday litres=140
        bin=garden day=Monday litres=360
    - when: {property_ref: {any_of: [PR5562, PR7730]}}
      result: |-
        bin=general day=Wednesday litres=240
        bin=recycling day=Monday litres=240
        bin=garden day=Tuesday litres=140
    - error: &unknown status=error reason=unknown_property_ref
  report-missed-bin:
    - {when: {property_ref: &refs {any_of: [PR2094, PR3318, PR5562, PR7730]}}, result: status=reported crew_returns=within_48h}
    - error: *unknown
  replace-bin:
    - {when: {property_ref: *refs}, result: status=ordered delivery=within_5_days}
    - error: *unknown
  arrange-bulky-pickup:
    - {when: {property_ref: *refs}, result: status=booked pickup=Saturday}
    - error: *unknown
  deliver-liner-roll:
    - {when: {property_ref: *refs}, result: status=ordered rolls=1}
    - error: *unknown
cases:
  - name: single/recycling-day
    prompt: "What day is recycling for PR2094?"
    calls:
      - pickup-days: {property_ref: PR2094}
    answer: {matches: '\bthu'}
  - name: single/old-mattress
    prompt: "Hello, I'd like to have an old mattress taken away please. My reference is PR5562."
    calls:
      - arrange-bulky-pickup: {property_ref: PR5562, item: {contains: mattress}}
  - name: indirect/lorry-drove-past
    prompt: "PR3318 here. The lorry did the whole street this morning but my garden bin is still sat out there, full to the top."
    calls:
      - report-missed-bin: {property_ref: PR3318, bin: garden}
  - name: indirect/split-bin (nl)
    prompt: "Onze recyclingbak is helemaal doormidden gescheurd, we kunnen hem niet meer gebruiken. Ons nummer is PR2094."
    calls:
      - replace-bin: {property_ref: PR2094, bin: recycling, litres: {any_of: [null, 240]}}
  - name: separate/sofa-and-fridge
    prompt: "need a sofa and a fridge collecting from PR3318"
    calls:
      - arrange-bulky-pickup: {property_ref: PR3318, item: {matches: 'sofa|couch|settee'}}
      - arrange-bulky-pickup: {property_ref: PR3318, item: {matches: 'fridge|refrigerator'}}
  - name: separate/mine-and-mums
    prompt: "Please report the general bin at PR2094 as missed, and send a roll of caddy liners to my mum's, she's PR5562."
    calls:
      - report-missed-bin: {property_ref: PR2094, bin: general}
      - deliver-liner-roll: {property_ref: PR5562}
  - name: chained/match-the-size
    prompt: "I'm at PR3318. Could you swap my recycling bin for one the same size as my garden bin?"
    calls:
      - pickup-days: {property_ref: PR3318}
      - replace-bin: {property_ref: PR3318, bin: recycling, litres: 360}
    ordered: true
  - name: repeated/two-rolls (es)
    prompt: "¿Me pueden mandar dos rollos de bolsas para el cubo de restos de comida? Mi referencia es PR5562."
    calls:
      - deliver-liner-roll: {property_ref: PR5562}
      - deliver-liner-roll: {property_ref: PR5562}
  - name: none/glass-is-made-of (de)
    prompt: "Meine Tochter hat gerade Recycling in der Schule und will wissen: Woraus wird Glas eigentlich gemacht?"
    calls: none
    answer: {matches: 'sand|quar[t]?z|sili[zck]|SiO|kiesel'}
  - name: none/biodegradable
    prompt: "what does biodegradable mean exactly"
    calls: none
    answer: {matches: 'break|broken|decompos|decay|\brot|micro|bacteria|natur'}
  - name: unknown-id/by-address
    prompt: "Our recycling wasn't emptied this week, can you report it? We're at 18 Heron Close."
    calls:
      - match-address: {address: {contains: heron}}
      - report-missed-bin: {property_ref: PR7730, bin: recycling}
