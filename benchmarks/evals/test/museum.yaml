system: You support the collections team of a regional museum.
tools:
  - name: SearchCatalogue
    description: Search the catalogue by words in an object's title. Returns object numbers.
    parameters:
      type: object
      properties:
        Keywords: {type: string}
      required: [Keywords]
  - name: GetObjectRecord
    description: Read an object's record, with its date, insured value and the room where it is now.
    parameters:
      type: object
      properties:
        ObjectNumber: {type: string, description: "Such as OBJ-1000."}
      required: [ObjectNumber]
  - name: ReadRoomClimate
    description: Read the present temperature and relative humidity of a room.
    parameters:
      type: object
      properties:
        Room: {type: string, enum: [EastGallery, WestGallery, Atrium, Store]}
      required: [Room]
  - name: SetRoomLighting
    description: Set the light level of a room.
    writes: true
    parameters:
      type: object
      properties:
        Room: {type: string, enum: [EastGallery, WestGallery, Atrium, Store]}
        Lux: {type: integer}
      required: [Room, Lux]
  - name: RequestConservation
    description: Ask the conservator to examine an object that is damaged or deteriorating.
    writes: true
    parameters:
      type: object
      properties:
        ObjectNumber: {type: string, description: "Such as OBJ-1000."}
        Problem: {type: string, description: What is wrong with it.}
      required: [ObjectNumber, Problem]
  - name: OrderArchivePrint
    description: Order one print of an object's archive photograph.
    writes: true
    parameters:
      type: object
      properties:
        ObjectNumber: {type: string, description: "Such as OBJ-1000."}
        Size: {type: string, enum: [A5, A4, A3], default: A4}
      required: [ObjectNumber]
results:
  SearchCatalogue:
    - {when: {Keywords: {matches: 'astrolab|brass|laiton|2741'}}, result: '<hits count="1"><object number="OBJ-2741">Brass astrolabe</object></hits>'}
    - {when: {Keywords: {matches: 'tapest|tapiss|heron|1586'}}, result: '<hits count="1"><object number="OBJ-1586">Tapestry with herons</object></hits>'}
    - {when: {Keywords: {matches: 'chest|oak|3309'}}, result: '<hits count="1"><object number="OBJ-3309">Carved oak chest</object></hits>'}
    - {when: {Keywords: {matches: 'helmet|cavalry|4462'}}, result: '<hits count="1"><object number="OBJ-4462">Cavalry helmet</object></hits>'}
    - {when: {Keywords: {matches: 'watercolou?r|estuary|5073'}}, result: '<hits count="1"><object number="OBJ-5073">Watercolour of the estuary</object></hits>'}
    - result: '<hits count="0"/>'
  GetObjectRecord:
    - {when: {ObjectNumber: OBJ-2741}, result: '<object number="OBJ-2741"><title>Brass astrolabe</title><made>1618</made><insured currency="EUR">92000</insured><room>EastGallery</room></object>'}
    - {when: {ObjectNumber: OBJ-1586}, result: '<object number="OBJ-1586"><title>Tapestry with herons</title><made>1704</made><insured currency="EUR">47500</insured><room>WestGallery</room></object>'}
    - {when: {ObjectNumber: OBJ-3309}, result: '<object number="OBJ-3309"><title>Carved oak chest</title><made>1662</made><insured currency="EUR">8300</insured><room>Store</room></object>'}
    - {when: {ObjectNumber: OBJ-4462}, result: '<object number="OBJ-4462"><title>Cavalry helmet</title><made>1843</made><insured currency="EUR">3600</insured><room>Atrium</room></object>'}
    - {when: {ObjectNumber: OBJ-5073}, result: '<object number="OBJ-5073"><title>Watercolour of the estuary</title><made>1889</made><insured currency="EUR">12400</insured><room>EastGallery</room></object>'}
    - error: &no_object '<fault>No object has that number.</fault>'
  ReadRoomClimate:
    - {when: {Room: EastGallery}, result: '<climate room="EastGallery" celsius="20" humidityPercent="48"/>'}
    - {when: {Room: WestGallery}, result: '<climate room="WestGallery" celsius="19" humidityPercent="53"/>'}
    - {when: {Room: Atrium}, result: '<climate room="Atrium" celsius="23" humidityPercent="39"/>'}
    - {when: {Room: Store}, result: '<climate room="Store" celsius="16" humidityPercent="62"/>'}
  SetRoomLighting: '<ok/>'
  RequestConservation:
    - {when: {ObjectNumber: &objects {any_of: [OBJ-2741, OBJ-1586, OBJ-3309, OBJ-4462, OBJ-5073]}}, result: '<request status="sent"/>'}
    - error: *no_object
  OrderArchivePrint:
    - {when: {ObjectNumber: *objects}, result: '<order prints="1" status="placed"/>'}
    - error: *no_object
cases:
  - name: single/atrium-lights
    prompt: "Bring the atrium up to 300 lux for this evening's reception, now please, the caterers are here."
    calls:
      - SetRoomLighting: {Room: Atrium, Lux: 300}
  - name: single/insured-value
    prompt: "What's OBJ-1586 insured for?"
    calls:
      - GetObjectRecord: {ObjectNumber: OBJ-1586}
    answer: {matches: '\b47[,.\s]?500|\b47\.5\s?k'}
  - name: indirect/fresh-holes
    prompt: "There's a little pile of fresh sawdust under OBJ-3309 and some tiny holes in the lid that definitely weren't there in the spring."
    calls:
      - RequestConservation: {ObjectNumber: OBJ-3309, Problem: {matches: 'dust|hole|worm|insect|pest|beetle|frass|infest|bor(er|ing)|termite'}}
  - name: separate/two-humidities (zh)
    prompt: "帮我看一下东展厅和西展厅现在的湿度各是多少。"
    calls:
      - ReadRoomClimate: {Room: EastGallery}
      - ReadRoomClimate: {Room: WestGallery}
    answer: [{any_of: [48, 四十八]}, {any_of: [53, 五十三]}]
  - name: separate/rust-and-print
    prompt: "Two things from my walk round: get the conservator to look at the rust on OBJ-4462, and order me an A3 print of OBJ-2741."
    calls:
      - RequestConservation: {ObjectNumber: OBJ-4462, Problem: {matches: 'rust|corro|oxid'}}
      - OrderArchivePrint: {ObjectNumber: OBJ-2741, Size: A3}
  - name: chained/dim-its-room
    prompt: "OBJ-5073 shouldn't be getting more than 50 lux. Set the room it's hanging in to 50."
    calls:
      - GetObjectRecord: {ObjectNumber: OBJ-5073}
      - SetRoomLighting: {Room: EastGallery, Lux: 50}
    ordered: true
  - name: chained/humidity-around-it
    prompt: "How humid is it where OBJ-3309 is being kept?"
    calls:
      - GetObjectRecord: {ObjectNumber: OBJ-3309}
      - ReadRoomClimate: {Room: Store}
    ordered: true
    answer: 62
  - name: repeated/prints-for-donors
    prompt: "Please order two A5 prints of OBJ-1586, one for each of the donor's daughters."
    calls:
      - OrderArchivePrint: {ObjectNumber: OBJ-1586, Size: A5}
      - OrderArchivePrint: {ObjectNumber: OBJ-1586, Size: A5}
  - name: none/roman-numerals
    prompt: "What year is MDCCLXVI in ordinary numbers?"
    calls: none
    answer: 1766
  - name: unknown-id/astrolabe-date (fr)
    prompt: "De quelle année date notre astrolabe en laiton ? Je n'ai pas son numéro sous la main."
    calls:
      - SearchCatalogue: {Keywords: {matches: 'astrolab|brass|laiton'}}
      - GetObjectRecord: {ObjectNumber: OBJ-2741}
    answer: 1618
  - name: unknown-id/no-such-number
    prompt: "Pull up the record for OBJ-8815, I need to know which room it's in."
    calls:
      - GetObjectRecord: {ObjectNumber: OBJ-8815}
    answer: {matches: '\b(no|not|none|nothing|cannot|unable|unknown|invalid|incorrect|missing|wrong|typo)\b|n[''’]t\b|check|confirm|verify'}
