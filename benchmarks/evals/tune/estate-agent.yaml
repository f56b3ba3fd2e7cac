system: You are the office assistant at an estate agency that sells homes.
tools:
  - name: homes__search
    description: Find the agency's listings by street or by the seller's name.
    parameters:
      type: object
      properties:
        text: {type: string, description: A street or a seller's name.}
      required: [text]
  - name: homes__facts
    description: A listing's asking price, bedrooms, parking and status.
    parameters:
      type: object
      properties:
        listing: {type: string, description: "Listing code, such as hm_10."}
      required: [listing]
  - name: homes__reprice
    description: Set a listing's asking price.
    writes: true
    parameters:
      type: object
      properties:
        listing: {type: string, description: Listing code.}
        price: {type: integer, description: "The new price, in whole euros."}
      required: [listing, price]
  - name: homes__set_status
    description: Set a listing's status.
    writes: true
    parameters:
      type: object
      properties:
        listing: {type: string, description: Listing code.}
        status: {type: string, enum: [for_sale, under_offer, sold, withdrawn]}
      required: [listing, status]
  - name: marketing__send_photographer
    description: Send the photographer to take new pictures for a listing.
    writes: true
    parameters:
      type: object
      properties:
        listing: {type: string, description: Listing code.}
      required: [listing]
  - name: marketing__add_featured_week
    description: Buy one more week on the property portal's front page for a listing.
    writes: true
    parameters:
      type: object
      properties:
        listing: {type: string, description: Listing code.}
      required: [listing]
results:
  homes__search:
    - {when: {text: {matches: 'brennan|quarry'}}, result: "<listings><listing code='hm_82' street='4 Quarry Lane' seller='Brennan'/></listings>"}
    - {when: {text: {matches: 'novak|mill|hm_31'}}, result: "<listings><listing code='hm_31' street='27 Mill Road' seller='Novak'/></listings>"}
    - {when: {text: {matches: 'costa|orchard|hm_47'}}, result: "<listings><listing code='hm_47' street='9 Orchard Way' seller='Costa'/></listings>"}
    - {when: {text: {matches: 'adeyemi|harbour|hm_56'}}, result: "<listings><listing code='hm_56' street='60 Harbour View' seller='Adeyemi'/></listings>"}
    - {when: {text: {matches: 'walsh|chapel|hm_68'}}, result: "<listings><listing code='hm_68' street='13 Chapel Street' seller='Walsh'/></listings>"}
    - result: "<listings/>"
  homes__facts:
    - {when: {listing: hm_31}, result: "<listing code='hm_31' price='285000' bedrooms='3' parking='garage' status='for_sale'/>"}
    - {when: {listing: hm_47}, result: "<listing code='hm_47' price='340000' bedrooms='4' parking='driveway' status='for_sale'/>"}
    - {when: {listing: hm_56}, result: "<listing code='hm_56' price='412000' bedrooms='5' parking='garage' status='under_offer'/>"}
    - {when: {listing: hm_68}, result: "<listing code='hm_68' price='198000' bedrooms='2' parking='none' status='for_sale'/>"}
    - {when: {listing: hm_82}, result: "<listing code='hm_82' price='265000' bedrooms='3' parking='driveway' status='for_sale'/>"}
    - error: &unknown "<error>No listing has that code.</error>"
  homes__reprice:
    - {when: {listing: &listings {any_of: [hm_31, hm_47, hm_56, hm_68, hm_82]}}, result: "<ok>Price updated.</ok>"}
    - error: *unknown
  homes__set_status:
    - {when: {listing: *listings}, result: "<ok>Status updated.</ok>"}
    - error: *unknown
  marketing__send_photographer:
    - {when: {listing: *listings}, result: "<ok>Photographer booked.</ok>"}
    - error: *unknown
  marketing__add_featured_week:
    - {when: {listing: *listings}, result: "<ok>One featured week added.</ok>"}
    - error: *unknown
cases:
  - name: single/new-price
    prompt: "Change the asking price on hm_31 to 279k"
    calls:
      - homes__reprice: {listing: hm_31, price: 279000}
  - name: single/bedrooms
    prompt: "How many bedrooms has hm_47 got?"
    calls:
      - homes__facts: {listing: hm_47}
    answer: {any_of: [4, four]}
  - name: indirect/staying-put
    prompt: "The owners of hm_68 phoned. They've decided to stay where they are and don't want to sell any more."
    calls:
      - homes__set_status: {listing: hm_68, status: withdrawn}
  - name: indirect/old-pictures (pl)
    prompt: "Zdjęcia w ofercie hm_31 są ciemne i jeszcze sprzed remontu. Dom wygląda teraz zupełnie inaczej, trzeba coś z tym zrobić."
    calls:
      - marketing__send_photographer: {listing: hm_31}
  - name: separate/sold-and-offer
    prompt: "Good morning for us! Mark hm_56 as sold and hm_47 as under offer."
    calls:
      - homes__set_status: {listing: hm_56, status: sold}
      - homes__set_status: {listing: hm_47, status: under_offer}
  - name: chained/ten-thousand-off (pt)
    prompt: "Baixe 10 mil euros no preço atual do imóvel hm_47."
    calls:
      - homes__facts: {listing: hm_47}
      - homes__reprice: {listing: hm_47, price: 330000}
    ordered: true
  - name: chained/feature-the-one-for-sale
    prompt: "Only one of hm_56 and hm_68 is still for sale, I think. See which it is and get that one a week on the front page."
    calls:
      - homes__facts: {listing: {any_of: [hm_56, hm_68]}}
      - marketing__add_featured_week: {listing: hm_68}
    ordered: true
  - name: repeated/two-weeks
    prompt: "put hm_31 on the portal front page for two weeks"
    calls:
      - marketing__add_featured_week: {listing: hm_31}
      - marketing__add_featured_week: {listing: hm_31}
  - name: none/semi-detached
    prompt: "I've got a buyer from overseas asking what semi-detached means. Can you give me a one-liner?"
    calls: none
    answer: {matches: 'wall|shar|join|\battached|connect|pair|side'}
  - name: none/viewing-tips
    prompt: "Any quick tips I can give sellers for getting their house ready for viewings?"
    calls: none
    answer: {matches: 'clean|clutter|tidy|light|repair|fresh'}
  - name: unknown-id/by-street
    prompt: "The house on Quarry Lane is under offer now, please update it."
    calls:
      - homes__search: {text: {contains: quarry}}
      - homes__set_status: {listing: hm_82, status: under_offer}
