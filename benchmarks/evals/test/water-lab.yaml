system: You help the technicians of a laboratory that tests drinking water.
tools:
  - name: sample-search
    description: Find samples by the place where they were taken. Returns sample codes.
    parameters:
      type: object
      properties:
        site: {type: string, description: All or part of the name of the place.}
      required: [site]
  - name: sample-results
    description: Read the finished measurements of a sample, with their legal limits.
    parameters:
      type: object
      properties:
        code: {type: string, description: "The sample code, such as W1000."}
      required: [code]
  - name: batch-contents
    description: List the samples that arrived in one delivery batch, with the condition of each.
    parameters:
      type: object
      properties:
        batch: {type: integer, description: The batch number.}
      required: [batch]
  - name: test-order
    description: Order one run of a test on a sample.
    writes: true
    parameters:
      type: object
      properties:
        code: {type: string, description: "The sample code, such as W1000."}
        test: {type: string, enum: [lead, nitrate, coliforms, hardness]}
      required: [code, test]
  - name: sample-reject
    description: Reject a sample that is spoilt, lost or otherwise unfit to test. The client is asked for a new one.
    writes: true
    parameters:
      type: object
      properties:
        code: {type: string, description: "The sample code, such as W1000."}
        reason: {type: string}
      required: [code, reason]
  - name: incubator-set
    description: Set the target temperature of an incubator.
    writes: true
    parameters:
      type: object
      properties:
        unit: {type: integer, description: "Incubator 1, 2 or 3."}
        celsius: {type: number}
      required: [unit, celsius]
results:
  sample-search:
    - {when: {site: {matches: 'ольхов|ol.?[kc]?hov|olchow|alder|колод|\bwell\b|W3390'}}, result: "code,site\nW3390,Ольховка (Olkhovka) village well"}
    - {when: {site: {matches: 'fernhollow|nursery|W3127'}}, result: "code,site\nW3127,Fernhollow Nursery kitchen tap"}
    - {when: {site: {matches: 'quarry|W3205'}}, result: "code,site\nW3205,Quarry Lane borehole"}
    - {when: {site: {matches: 'mill|W3248'}}, result: "code,site\nW3248,Old Mill cottages"}
    - result: "code,site\n(0 rows)"
  sample-results:
    - {when: {code: W3127}, result: "test,value,limit,unit\nlead,3,10,ug/L\nnitrate,18,50,mg/L"}
    - {when: {code: W3205}, result: "test,value,limit,unit\nlead,2,10,ug/L\nnitrate,74,50,mg/L\ncoliforms,0,0,CFU/100mL"}
    - {when: {code: W3248}, result: "test,value,limit,unit\nlead,27,10,ug/L\nnitrate,12,50,mg/L"}
    - {when: {code: W3390}, result: "test,value,limit,unit\nlead,1,10,ug/L\nnitrate,41,50,mg/L"}
    - {when: {code: &samples {any_of: [W3127, W3205, W3248, W3390, W3411, W3412, W3413, W3460, W3475]}}, result: "test,value,limit,unit\n(0 rows)"}
    - error: &no_sample "E404: unknown sample code"
  batch-contents:
    - {when: {batch: 58}, result: "code,condition\nW3411,intact\nW3412,seal broken\nW3413,intact"}
    - {when: {batch: 59}, result: "code,condition\nW3460,intact\nW3475,intact"}
    - error: "E404: unknown batch"
  test-order:
    - {when: {code: *samples}, result: "status,runs_added\nordered,1"}
    - error: *no_sample
  sample-reject:
    - {when: {code: *samples}, result: "status\nrejected"}
    - error: *no_sample
  incubator-set:
    - {when: {unit: {any_of: [1, 2, 3]}}, result: "status\nset"}
    - error: "E404: unknown incubator"
cases:
  - name: single/incubator (de)
    prompt: "Stell bitte Brutschrank 2 auf 44,5 Grad."
    calls:
      - incubator-set: {unit: 2, celsius: 44.5}
  - name: single/hardness
    prompt: "Order a hardness test on W3460."
    calls:
      - test-order: {code: W3460, test: hardness}
  - name: indirect/dropped-bottle
    prompt: "Ugh. I've just knocked W3475 off the bench, the bottle smashed and there's none of it left. We hadn't run anything on it yet."
    calls:
      - sample-reject: {code: W3475, reason: {matches: '\w'}}
  - name: indirect/worried-client
    prompt: "The lady who sent in W3248 has rung again. Her house has old lead pipes and she's anxious to know whether we found anything."
    calls:
      - sample-results: {code: W3248}
    answer: {matches: '\b27(?!\d)|exceed|above|over the|higher than'}
  - name: separate/two-orders-and-heat
    prompt: "W3411 needs nitrate, W3413 needs coliforms, and set incubator 1 to 37 while you're at it"
    calls:
      - test-order: {code: W3411, test: nitrate}
      - test-order: {code: W3413, test: coliforms}
      - incubator-set: {unit: 1, celsius: 37}
  - name: chained/broken-seal
    prompt: "One of the bottles in batch 58 was logged with a broken seal. Find out which and reject it."
    calls:
      - batch-contents: {batch: 58}
      - sample-reject: {code: W3412, reason: {matches: '\w'}}
    ordered: true
  - name: chained/rerun-the-failure
    prompt: "Have a look at W3205 and order a rerun of whichever test came out over its limit."
    calls:
      - sample-results: {code: W3205}
      - test-order: {code: W3205, test: nitrate}
    ordered: true
  - name: repeated/duplicate-runs (hi)
    prompt: "सैंपल W3460 पर लेड टेस्ट के दो रन ऑर्डर कर दो, दोनों के नतीजे मिलाकर देखने हैं।"
    calls:
      - test-order: {code: W3460, test: lead}
      - test-order: {code: W3460, test: lead}
  - name: none/unit-conversion
    prompt: "sanity check, 0.25 mg/L is how many µg/L?"
    calls: none
    answer: 250
  - name: none/hard-water
    prompt: "Which two minerals are mainly responsible for making water hard? It's for a leaflet."
    calls: none
    answer: [calcium, magnesium]
  - name: unknown-id/village-well (ru)
    prompt: "Сколько нитратов нашли в пробе из колодца в Ольховке?"
    calls:
      - sample-search: {site: {matches: 'ольхов|ol.?[kc]?hov|olchow|alder|колод|\bwell\b'}}
      - sample-results: {code: W3390}
    answer: 41
