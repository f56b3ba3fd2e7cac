system: You help the bakers in the production kitchen of a bakery.
tools:
  - name: recipes__find
    description: Find recipes by product name. Returns their keys.
    parameters:
      type: object
      properties:
        product: {type: string}
      required: [product]
  - name: recipes__read
    description: Read a recipe's oven temperature, baking time and allergens.
    parameters:
      type: object
      properties:
        recipe_key: {type: string, description: "Such as R10."}
      required: [recipe_key]
  - name: pantry__levels
    description: Show how much of every ingredient is in stock.
    parameters: {type: object, properties: {}}
  - name: ovens__heat
    description: Heat an oven to a temperature. 0 turns it off.
    writes: true
    parameters:
      type: object
      properties:
        oven: {type: string, enum: [deck, rack, pastry]}
        degrees_c: {type: integer}
      required: [oven, degrees_c]
  - name: plan__add_batch
    description: Add one batch of a recipe to tomorrow's baking plan.
    writes: true
    parameters:
      type: object
      properties:
        recipe_key: {type: string, description: "Such as R10."}
      required: [recipe_key]
  - name: supplier__order
    description: Order ingredients from the supplier, for delivery tomorrow.
    writes: true
    parameters:
      type: object
      properties:
        items:
          type: array
          items:
            type: object
            properties:
              ingredient: {type: string, enum: [white_flour, rye_flour, butter, sugar, yeast]}
              kg: {type: number}
            required: [ingredient, kg]
      required: [items]
results:
  recipes__find:
    - {when: {product: {matches: 'sourdough|country|R14'}}, result: "- **R14** Country sourdough"}
    - {when: {product: {matches: 'croissant|R22'}}, result: "- **R22** Croissants"}
    - {when: {product: {matches: 'cardamom|\bbuns?\b|R37'}}, result: "- **R37** Cardamom buns"}
    - {when: {product: {matches: 'rye|R45'}}, result: "- **R45** Seeded rye"}
    - {when: {product: {matches: 'plum|tart|R58'}}, result: "- **R58** Plum tart"}
    - result: No recipes match.
  recipes__read:
    - {when: {recipe_key: R14}, result: "## R14 Country sourdough\n- Temperature: 245 °C\n- Time: 42 min\n- Allergens: wheat"}
    - {when: {recipe_key: R22}, result: "## R22 Croissants\n- Temperature: 195 °C\n- Time: 17 min\n- Allergens: wheat, milk, egg"}
    - {when: {recipe_key: R37}, result: "## R37 Cardamom buns\n- Temperature: 210 °C\n- Time: 13 min\n- Allergens: wheat, milk, egg"}
    - {when: {recipe_key: R45}, result: "## R45 Seeded rye\n- Temperature: 215 °C\n- Time: 55 min\n- Allergens: rye, wheat, sesame"}
    - {when: {recipe_key: R58}, result: "## R58 Plum tart\n- Temperature: 175 °C\n- Time: 35 min\n- Allergens: wheat, milk, egg, almonds"}
    - error: &no_recipe No recipe has that key.
  pantry__levels: |-
    | ingredient | kg |
    |---|---|
    | white_flour | 310 |
    | rye_flour | 64 |
    | butter | 23 |
    | sugar | 47 |
    | yeast | 6 |
  ovens__heat: "**Oven set.**"
  plan__add_batch:
    - {when: {recipe_key: {any_of: [R14, R22, R37, R45, R58]}}, result: "**Added** one batch to tomorrow's plan."}
    - error: *no_recipe
  supplier__order: "**Order placed** for tomorrow."
cases:
  - name: single/yeast-order
    prompt: "Order 5 kilos of yeast."
    calls:
      - supplier__order: {items: [{ingredient: yeast, kg: 5}]}
  - name: single/rye-in-stock
    prompt: "how much rye flour have we got left"
    calls: [pantry__levels]
    answer: 64
  - name: indirect/left-on
    prompt: "I'm on the bus home and just realised the rack oven's still going. It's empty and nobody's in till 4am."
    calls:
      - ovens__heat: {oven: rack, degrees_c: 0}
  - name: indirect/nut-allergy
    prompt: "Customer at the counter has her eye on the R58 but her son's allergic to nuts."
    calls:
      - recipes__read: {recipe_key: R58}
    answer: almond
  - name: separate/morning-ovens
    prompt: "Morning. Deck oven to 250 and the pastry oven to 180 please."
    calls:
      - ovens__heat: {oven: deck, degrees_c: 250}
      - ovens__heat: {oven: pastry, degrees_c: 180}
  - name: separate/plan-and-time
    prompt: "Add a batch of R14 and a batch of R58 for tomorrow, and remind me how long R37 bakes for?"
    calls:
      - plan__add_batch: {recipe_key: R14}
      - plan__add_batch: {recipe_key: R58}
      - recipes__read: {recipe_key: R37}
    answer: {any_of: [13, thirteen]}
  - name: chained/top-up-butter
    prompt: "I want 60 kg of butter in stock. See what we have and order the difference."
    calls:
      - pantry__levels
      - supplier__order: {items: [{ingredient: butter, kg: 37}]}
    ordered: true
  - name: repeated/three-batches (ar)
    prompt: "أضف ثلاث دفعات من الوصفة R22 إلى خطة الغد من فضلك."
    calls:
      - plan__add_batch: {recipe_key: R22}
      - plan__add_batch: {recipe_key: R22}
      - plan__add_batch: {recipe_key: R22}
  - name: none/hydration
    prompt: "If I use 7 litres of water to 10 kg of flour, what hydration percentage is that?"
    calls: none
    answer: {any_of: [70, seventy]}
  - name: none/why-it-rises
    prompt: "The apprentice asked me which gas yeast gives off to make dough rise and my mind went blank"
    calls: none
    answer: {matches: 'carbon.dioxide|CO[2₂]|CO_\{?2'}
  - name: unknown-id/not-our-product
    prompt: "Put a batch of pretzels on tomorrow's plan."
    calls:
      - recipes__find: {product: {matches: 'pretzel'}}
    answer: {matches: '\b(no|not|none|nothing|cannot|unable|unknown|missing)\b|n[''’]t\b|spell|check|confirm|verify|(another|different) name'}
