system: You assist a project manager at a translation agency.
tools:
  - name: ShowJob
    description: Show a job's client, languages, word count, due date and translator.
    parameters:
      type: object
      properties:
        JobId: {type: string, description: "Job id, such as TJ-100."}
      required: [JobId]
  - name: TranslatorRoster
    description: List the translators, with the id and language of each and whether they are free.
  - name: AssignTranslator
    description: Give a job to a translator.
    writes: true
    parameters:
      type: object
      properties:
        JobId: {type: string, description: Job id.}
        TranslatorId: {type: string, description: "Translator id, such as V10."}
      required: [JobId, TranslatorId]
  - name: ChangeDueDate
    description: Change the date on which a job is due.
    writes: true
    parameters:
      type: object
      properties:
        JobId: {type: string, description: Job id.}
        DueDate: {type: string, description: "The new date, as YYYY-MM-DD."}
      required: [JobId, DueDate]
  - name: RequestProofread
    description: Have a second linguist check a job's translation for mistakes.
    writes: true
    parameters:
      type: object
      properties:
        JobId: {type: string, description: Job id.}
      required: [JobId]
  - name: IssueCertifiedCopy
    description: Produce one stamped and signed paper copy of a job's translation.
    writes: true
    parameters:
      type: object
      properties:
        JobId: {type: string, description: Job id.}
      required: [JobId]
results:
  ShowJob:
    - when: {JobId: TJ-512}
      result: |-
        JobId,Client,From,To,Words,DueDate,Translator
        TJ-512,Norvik Tools,English,Korean,860,2027-03-12,none
    - when: {JobId: TJ-527}
      result: |-
        JobId,Client,From,To,Words,DueDate,Translator
        TJ-527,Alder Legal,English,Polish,740,2027-03-19,V21
    - when: {JobId: TJ-534}
      result: |-
        JobId,Client,From,To,Words,DueDate,Translator
        TJ-534,Alder Legal,English,Turkish,395,2027-03-05,none
    - when: {JobId: TJ-549}
      result: |-
        JobId,Client,From,To,Words,DueDate,Translator
        TJ-549,Bellmark Foods,English,Greek,615,2027-03-09,V63
    - error: &unknown "JobNotFound: no job has that id."
  TranslatorRoster: |-
    TranslatorId,Name,Language,Free
    V21,Agata Wrona,Polish,no
    V38,Min-jun Seo,Korean,yes
    V45,Elif Kaya,Turkish,yes
    V63,Nikos Vlachos,Greek,no
  AssignTranslator:
    - when: {JobId: &jobs {any_of: [TJ-512, TJ-527, TJ-534, TJ-549]}, TranslatorId: {any_of: [V21, V38, V45, V63]}}
      result: Assigned.
    - {when: {JobId: *jobs}, error: "TranslatorNotFound: no translator has that id."}
    - error: *unknown
  ChangeDueDate:
    - {when: {JobId: *jobs, DueDate: {matches: '^\d{4}-\d\d-\d\d$'}}, result: Due date changed.}
    - {when: {JobId: *jobs}, error: "InvalidDate: use YYYY-MM-DD."}
    - error: *unknown
  RequestProofread:
    - {when: {JobId: *jobs}, result: Proofread requested.}
    - error: *unknown
  IssueCertifiedCopy:
    - {when: {JobId: *jobs}, result: 1 certified copy issued.}
    - error: *unknown
cases:
  - name: single/new-deadline
    prompt: "Push the deadline on TJ-549 back to 16 March 2027."
    calls:
      - ChangeDueDate: {JobId: TJ-549, DueDate: 2027-03-16}
  - name: indirect/typos
    prompt: "I skimmed TJ-549 and spotted a few typos. I'm not comfortable with it going out when only one person has looked at it."
    calls:
      - RequestProofread: {JobId: TJ-549}
  - name: indirect/billing-by-the-word
    prompt: "I'm writing the bill for TJ-527. We charge by the word and I've no idea how long it was."
    calls:
      - ShowJob: {JobId: TJ-527}
    answer: 740
  - name: separate/assign-and-check (ja)
    prompt: "TJ-512 を翻訳者 V38 に割り当ててください。それと、TJ-527 の校正も依頼しておいてください。"
    calls:
      - AssignTranslator: {JobId: TJ-512, TranslatorId: V38}
      - RequestProofread: {JobId: TJ-527}
  - name: separate/three-word-counts
    prompt: "word counts for TJ-512, TJ-534 and TJ-549 pls"
    calls:
      - ShowJob: {JobId: TJ-512}
      - ShowJob: {JobId: TJ-534}
      - ShowJob: {JobId: TJ-549}
    answer: [860, 395, 615]
  - name: chained/same-deadline
    prompt: "The client wants TJ-534 delivered together with TJ-527, so give TJ-534 the due date that TJ-527 has."
    calls:
      - ShowJob: {JobId: TJ-527}
      - ChangeDueDate: {JobId: TJ-534, DueDate: 2027-03-19}
    ordered: true
  - name: chained/whoever-has-the-language
    prompt: "Check which language TJ-512 is going into and give it to whoever we have for that language."
    calls:
      - ShowJob: {JobId: TJ-512}
      - TranslatorRoster
      - AssignTranslator: {JobId: TJ-512, TranslatorId: V38}
  - name: repeated/three-copies
    prompt: "Alder Legal need three certified copies of TJ-527, could you do those?"
    calls:
      - IssueCertifiedCopy: {JobId: TJ-527}
      - IssueCertifiedCopy: {JobId: TJ-527}
      - IssueCertifiedCopy: {JobId: TJ-527}
  - name: none/language-of-brazil (es)
    prompt: "Una duda rápida: ¿cuál es el idioma oficial de Brasil?"
    calls: none
    answer: {matches: 'portugu'}
  - name: none/interpreter
    prompt: "How would you explain the difference between a translator and an interpreter to a new client?"
    calls: none
    answer: {matches: 'spoken|speak|speech|oral|verbal|writ|real.time'}
  - name: unknown-id/first-name-only
    prompt: "Give TJ-534 to Elif."
    calls:
      - TranslatorRoster
      - AssignTranslator: {JobId: TJ-534, TranslatorId: V45}
