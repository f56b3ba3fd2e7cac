tools:
  - name: food_db_query
    description: Search the food database by English name. Gives each food's id and its calories per 100 g.
    parameters:
      type: object
      properties:
        q: {type: string}
      required: [q]
  - name: diary_add_food
    description: Add a food to today's diary.
    writes: true
    parameters:
      type: object
      properties:
        food_id: {type: integer, description: An id from the food database.}
        grams: {type: number}
        meal: {type: string, enum: [breakfast, lunch, dinner, snack]}
      required: [food_id, grams, meal]
  - name: diary_add_drink
    description: Add one cup or glass of a drink to today's diary.
    writes: true
    parameters:
      type: object
      properties:
        drink: {type: string, enum: [water, coffee, tea, juice, milk]}
      required: [drink]
  - name: diary_today
    description: Show the foods in today's diary, and how many calories are left for the day.
  - name: diary_delete_entry
    description: Delete an entry from today's diary.
    writes: true
    parameters:
      type: object
      properties:
        entry_id: {type: string}
      required: [entry_id]
  - name: goal_update
    description: Change the daily target for a nutrient.
    writes: true
    parameters:
      type: object
      properties:
        nutrient: {type: string, enum: [calories, protein, carbs, fat, fibre]}
        target: {type: number, description: "kcal for calories, grams for the rest."}
      required: [nutrient, target]
results:
  food_db_query:
    - {when: {q: {all_of: [{matches: 'avocado'}, {matches: 'hummus|houmous'}]}}, result: [{food_id: 3318, name: "Avocado, raw", kcal_per_100g: 160}, {food_id: 6052, name: Hummus, kcal_per_100g: 177}]}
    - {when: {q: {matches: 'avocado'}}, result: [{food_id: 3318, name: "Avocado, raw", kcal_per_100g: 160}]}
    - {when: {q: {matches: 'hummus|houmous'}}, result: [{food_id: 6052, name: Hummus, kcal_per_100g: 177}]}
    - {when: {q: {matches: 'greek|yog'}}, result: [{food_id: 7241, name: Greek yogurt, kcal_per_100g: 97}]}
    - {when: {q: {matches: 'porridge|oat'}}, result: [{food_id: 1906, name: Porridge, kcal_per_100g: 85}]}
    - {when: {q: {matches: 'lasagn'}}, result: [{food_id: 8473, name: Lasagne, kcal_per_100g: 170}]}
    - {when: {q: {matches: 'apple'}}, result: [{food_id: 2135, name: Apple, kcal_per_100g: 52}]}
    - {when: {q: {matches: 'flapjack'}}, result: [{food_id: 5589, name: Flapjack, kcal_per_100g: 450}]}
    - result: []
  diary_add_food:
    - {when: {food_id: {any_of: [3318, 6052, 7241, 1906, 8473, 2135, 5589]}}, result: {saved: true}}
    - error: "ValueError: food_id is not in the database"
  diary_add_drink: {saved: true, servings_added: 1}
  diary_today:
    kcal_left: 735
    entries:
      - {entry_id: e71, meal: breakfast, food: Porridge, kcal: 255}
      - {entry_id: e74, meal: snack, food: Apple, kcal: 80}
      - {entry_id: e78, meal: lunch, food: Lasagne, kcal: 680}
      - {entry_id: e83, meal: snack, food: Flapjack, kcal: 350}
  diary_delete_entry:
    - {when: {entry_id: {any_of: [e71, e74, e78, e83]}}, result: {deleted: true}}
    - error: "KeyError: no entry with this entry_id"
  goal_update: {saved: true}
cases:
  - name: single/eighteen-hundred
    prompt: "Change my daily calorie target to eighteen hundred."
    calls:
      - goal_update: {nutrient: calories, target: 1800}
  - name: single/delete-entry
    prompt: "delete entry e74, logged it by mistake"
    calls:
      - diary_delete_entry: {entry_id: e74}
  - name: indirect/room-for-dinner
    prompt: "Friends want to go out for dinner tonight and I'm not sure how much room I've got left today."
    calls:
      - diary_today
    answer: 735
  - name: separate/two-foods
    prompt: "Look up the calories per 100 g for avocado and for hummus."
    calls:
      - food_db_query: {q: {matches: 'avocado'}}
    answer: [160, 177]
  - name: separate/targets-and-tea (de)
    prompt: "Setz mein Eiweißziel auf 120 g und mein Fettziel auf 65 g. Und trag noch eine Tasse Tee ein."
    calls:
      - goal_update: {nutrient: protein, target: 120}
      - goal_update: {nutrient: fat, target: 65}
      - diary_add_drink: {drink: tea}
  - name: chained/last-snack
    prompt: "Remove the higher-calorie one of today's two snacks, I didn't eat it in the end."
    calls:
      - diary_today
      - diary_delete_entry: {entry_id: e83}
    ordered: true
  - name: repeated/three-waters
    prompt: "Log 3 glasses of water."
    calls:
      - diary_add_drink: {drink: water}
      - diary_add_drink: {drink: water}
      - diary_add_drink: {drink: water}
  - name: repeated/two-coffees (es)
    prompt: "Me he tomado dos tazas de café esta mañana, apúntalas por favor."
    calls:
      - diary_add_drink: {drink: coffee}
      - diary_add_drink: {drink: coffee}
  - name: none/why-fibre
    prompt: "Why is fibre supposed to be good for you? Short version please."
    calls: none
    answer: {matches: 'digest|gut|bowel|constipat|cholesterol|sugar|full|heart'}
  - name: none/dentist
    prompt: "Can you cancel my dentist appointment on Thursday?"
    calls: none
    answer: {matches: '\b(cannot|unable|not|no|none|only|outside|beyond|unfortunately|sorry|afraid|lack|limited|contact|directly|call|calling)\b|n[''’]t\b'}
  - name: unknown-id/yogurt
    prompt: "Add 150g of greek yogurt to my breakfast."
    calls:
      - food_db_query
      - diary_add_food: {food_id: 7241, grams: 150, meal: breakfast}
