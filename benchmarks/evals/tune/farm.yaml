tools:
  - name: list_plots
    description: List the farm's plots, with the id, name and crop of each.
  - name: soil_moisture
    description: Read the soil sensor of a plot.
    parameters:
      type: object
      properties:
        plot_id: {type: integer}
      required: [plot_id]
  - name: irrigate
    description: Water a plot for a set time, starting now.
    writes: true
    parameters:
      type: object
      properties:
        plot_id: {type: integer}
        duration_min: {type: integer}
      required: [plot_id, duration_min]
  - name: shut_valve
    description: Stop the water to a plot at once.
    writes: true
    parameters:
      type: object
      properties:
        plot_id: {type: integer}
      required: [plot_id]
  - name: tank_level
    description: How much water is left in the irrigation tank.
  - name: log_crate
    description: Enter one harvested crate in the harvest book. Every crate gets an entry of its own.
    writes: true
    parameters:
      type: object
      properties:
        crop: {type: string, enum: [carrots, leeks, potatoes, strawberries]}
        weight_kg: {type: number}
        grade: {type: string, enum: [A, B], default: A, description: "A is for sale, B is for processing."}
      required: [crop, weight_kg]
results:
  list_plots:
    plots:
      - {id: 11, name: Long Acre, crop: potatoes}
      - {id: 14, name: Mill Corner, crop: leeks}
      - {id: 17, name: Brookside, crop: carrots}
      - {id: 22, name: Top Terrace, crop: strawberries}
  soil_moisture:
    - {when: {plot_id: 11}, result: "Moisture 34%, which is normal."}
    - {when: {plot_id: 14}, result: "Moisture 16%, which is dry."}
    - {when: {plot_id: 17}, result: "Moisture 52%, which is wet."}
    - {when: {plot_id: 22}, result: "Moisture 28%, which is normal."}
    - error: Unknown plot id.
  irrigate:
    - {when: {plot_id: &plots {any_of: [11, 14, 17, 22]}}, result: Watering has started.}
    - error: Unknown plot id.
  shut_valve:
    - {when: {plot_id: *plots}, result: The valve is closed.}
    - error: Unknown plot id.
  tank_level: 870 litres left.
  log_crate: Crate entered.
cases:
  - name: single/three-quarters
    prompt: "Water plot 22 for three quarters of an hour."
    calls:
      - irrigate: {plot_id: 22, duration_min: 45}
  - name: single/second-grade
    prompt: "Log a crate of carrots, eighteen and a half kilos, grade B."
    calls:
      - log_crate: {crop: carrots, weight_kg: 18.5, grade: B}
  - name: indirect/burst-pipe
    prompt: "A pipe has split on plot 17 and it's gushing all over the track!"
    calls:
      - shut_valve: {plot_id: 17}
  - name: indirect/dry-spell
    prompt: "No rain for three weeks now. I'm getting nervous about how much we've got in reserve."
    calls:
      - tank_level
    answer: 870
  - name: separate/one-off-one-on (tr)
    prompt: "17 numaralı parselin suyunu kes, 11 numaralı parseli de yirmi dakika sula."
    calls:
      - shut_valve: {plot_id: 17}
      - irrigate: {plot_id: 11, duration_min: 20}
  - name: chained/drier-plot
    prompt: "Compare the soil on plots 11 and 14 and give the drier one half an hour of water."
    calls:
      - soil_moisture: {plot_id: 11}
      - soil_moisture: {plot_id: 14}
      - irrigate: {plot_id: 14, duration_min: 30}
  - name: chained/enough-in-tank (fr)
    prompt: "S'il reste plus de 500 litres dans la cuve, arrose la parcelle 14 pendant 25 minutes."
    calls:
      - tank_level
      - irrigate: {plot_id: 14, duration_min: 25}
    ordered: true
  - name: repeated/leek-crates (uk)
    prompt: "Запиши три ящики цибулі-порею, по 12 кг кожен."
    calls:
      - log_crate: {crop: leeks, weight_kg: 12, grade: A}
      - log_crate: {crop: leeks, weight_kg: 12, grade: A}
      - log_crate: {crop: leeks, weight_kg: 12, grade: A}
  - name: none/fertiliser-letters
    prompt: "What's the K in NPK fertiliser?"
    calls: none
    answer: {any_of: [potassium, potash]}
  - name: none/diesel
    prompt: "Ring the co-op and order 200 litres of diesel for the tractor."
    calls: none
    answer: {matches: '\b(cannot|unable|not|no|none|only|outside|beyond|unfortunately|sorry)\b|n[''’]t\b'}
  - name: unknown-id/by-field-name
    prompt: "How damp is the ground at Brookside?"
    calls:
      - soil_moisture: {plot_id: 17}
    answer: {any_of: [52, {matches: '\bwet\b'}]}
  - name: unknown-id/crop-not-grown
    prompt: "Give the asparagus plot 15 minutes of water."
    calls:
      - list_plots
    answer:
      - matches: '(\bnot|n[''’]t|\bunable to|\bcannot)\b.{0,40}\b(find|found|locate|see|match|exist|appear|regist|list|have|record|system|show|include|grow|plant|among|one of|asparagus)|\b(no|none)\b.{0,40}\b(plot|asparagus|match|record)|\bnone of\b'
