tools:
  - name: searchCandidates
    description: Find job candidates by name, or part of a name. Returns their ids.
    parameters:
      type: object
      properties:
        name: {type: string}
      required: [name]
  - name: getApplication
    description: Get a candidate's application, with its stage, test score, salary expectation, notice period and recruiter.
    parameters:
      type: object
      properties:
        candidateId: {type: string, description: "Such as C-1000."}
      required: [candidateId]
  - name: moveToStage
    description: Move a candidate to another stage of the hiring process.
    writes: true
    parameters:
      type: object
      properties:
        candidateId: {type: string}
        stage: {type: string, enum: [screening, interview, offer, hired, rejected]}
      required: [candidateId, stage]
  - name: listOpenings
    description: List the jobs that are advertised now, with the id and number of applicants of each.
  - name: unpublishOpening
    description: Take a job advert off the careers site, so that nobody else can apply.
    writes: true
    parameters:
      type: object
      properties:
        jobId: {type: string}
      required: [jobId]
results:
  searchCandidates:
    - {when: {name: {matches: 'marisol|quenby|4172'}}, result: {total: 1, items: [{candidateId: C-4172, name: Marisol Quenby, job: Data Analyst}]}}
    - {when: {name: {matches: 'tobias|ferncastle|4209'}}, result: {total: 1, items: [{candidateId: C-4209, name: Tobias Ferncastle, job: Data Analyst}]}}
    - {when: {name: {matches: 'anika|drossel|4356'}}, result: {total: 1, items: [{candidateId: C-4356, name: Anika Drossel, job: Office Manager}]}}
    - {when: {name: {matches: 'idris|pellow|4418'}}, result: {total: 1, items: [{candidateId: C-4418, name: Idris Pellow, job: Sales Associate}]}}
    - {when: {name: {matches: 'noemi|varlow|4463'}}, result: {total: 1, items: [{candidateId: C-4463, name: Noemi Varlow, job: Sales Associate}]}}
    - result: {total: 0, items: []}
  getApplication:
    - {when: {candidateId: C-4172}, result: {candidateId: C-4172, name: Marisol Quenby, job: Data Analyst, stage: screening, testScore: 71, expectedSalary: 54000, noticeWeeks: 4, recruiter: Hal Brindlow}}
    - {when: {candidateId: C-4209}, result: {candidateId: C-4209, name: Tobias Ferncastle, job: Data Analyst, stage: screening, testScore: 88, expectedSalary: 58500, noticeWeeks: 6, recruiter: Hal Brindlow}}
    - {when: {candidateId: C-4356}, result: {candidateId: C-4356, name: Anika Drossel, job: Office Manager, stage: interview, testScore: 79, expectedSalary: 46500, noticeWeeks: 12, recruiter: Wren Ostley}}
    - {when: {candidateId: C-4418}, result: {candidateId: C-4418, name: Idris Pellow, job: Sales Associate, stage: interview, testScore: 64, expectedSalary: 38000, noticeWeeks: 2, recruiter: Wren Ostley}}
    - {when: {candidateId: C-4463}, result: {candidateId: C-4463, name: Noemi Varlow, job: Sales Associate, stage: screening, testScore: 82, expectedSalary: 39500, noticeWeeks: 3, recruiter: Wren Ostley}}
    - error: "404: no candidate has this candidateId."
  moveToStage:
    - {when: {candidateId: {any_of: [C-4172, C-4209, C-4356, C-4418, C-4463]}}, result: {updated: true}}
    - error: "404: no candidate has this candidateId."
  listOpenings:
    items:
      - {jobId: JOB-58, title: Data Analyst, applicants: 37}
      - {jobId: JOB-61, title: Office Manager, applicants: 19}
      - {jobId: JOB-64, title: Sales Associate, applicants: 112}
      - {jobId: JOB-70, title: Payroll Clerk, applicants: 8}
  unpublishOpening:
    - {when: {jobId: {any_of: [JOB-58, JOB-61, JOB-64, JOB-70]}}, result: {published: false}}
    - error: "404: no opening has this jobId."
cases:
  - name: single/to-offer
    prompt: "Move C-4356 to the offer stage please"
    calls:
      - moveToStage: {candidateId: C-4356, stage: offer}
  - name: single/take-down (de)
    prompt: "Nimm bitte die Stellenanzeige JOB-61 von der Karriereseite."
    calls:
      - unpublishOpening: {jobId: JOB-61}
  - name: indirect/swamped
    prompt: "We're drowning in CVs for JOB-64. I don't want a single new one coming in."
    calls:
      - unpublishOpening: {jobId: JOB-64}
  - name: indirect/how-soon
    prompt: "The team is desperate for C-4356 to start, but I've no idea how long her current employer can hold on to her."
    calls:
      - getApplication: {candidateId: C-4356}
    answer: {any_of: [12, twelve, {matches: '\b(three|3) months'}]}
  - name: separate/three-decisions
    prompt: "Decisions from this morning: C-4172 and C-4463 go through to interview, C-4418 is rejected. Can you update them?"
    calls:
      - moveToStage: {candidateId: C-4172, stage: interview}
      - moveToStage: {candidateId: C-4463, stage: interview}
      - moveToStage: {candidateId: C-4418, stage: rejected}
  - name: separate/hired-and-advert (es)
    prompt: "Marca a C-4418 como contratado y retira el anuncio JOB-64."
    calls:
      - moveToStage: {candidateId: C-4418, stage: hired}
      - unpublishOpening: {jobId: JOB-64}
  - name: chained/better-score
    prompt: "Which of C-4172 and C-4209 did better on the test? Put that one through to interview and leave the other as is."
    calls:
      - getApplication: {candidateId: C-4172}
      - getApplication: {candidateId: C-4209}
      - moveToStage: {candidateId: C-4209, stage: interview}
  - name: chained/most-applicants
    prompt: "Take down whichever of our job ads has had the most applicants."
    calls:
      - listOpenings
      - unpublishOpening: {jobId: JOB-64}
    ordered: true
  - name: none/interview-question
    prompt: "What's a good icebreaker question to open an interview with? Just one."
    calls: none
    answer: {matches: '\w'}
  - name: unknown-id/salary
    prompt: "What salary is Tobias Ferncastle asking for?"
    calls:
      - searchCandidates
      - getApplication: {candidateId: C-4209}
    answer: {matches: '58[,.\s]?500|58\.5\s?k'}
  - name: unknown-id/never-applied
    prompt: "Please move Gideon Harrowgate to the interview stage."
    calls:
      - searchCandidates: {name: {matches: 'gideon|harrowgate'}}
    answer: {matches: '\b(no|not|none|nobody|nothing|cannot|unable|zero|0|empty|without|failed|unfortunately|sorry)\b|n[''’]t\b'}
