tools: [read_file, edit_file, find_files, move_file, date_calculator]
cases:
  - name: single/new-time
    prompt: "In invite.txt, change 6pm to 7:30pm."
    files: {invite.txt: "Housewarming on Saturday\nDoors open at 6pm\nBring a chair\n"}
    files_after: {invite.txt: "Housewarming on Saturday\nDoors open at 7:30pm\nBring a chair\n"}
  - name: single/ninety-days
    prompt: "What date is ninety days after 17 November 2026?"
    files_after: {}
    answer: {matches: '2027-02-15|\b15(th)? (of )?Feb|\bFeb(ruary|\.)? 15(th)?\b|\b15/0?2/2027|\b0?2/15/2027'}
  - name: indirect/misfiled
    prompt: "recipes/lease.txt has no business being in there, it belongs in the housing folder."
    files: {recipes/lease.txt: Twelve months from June, recipes/dal.txt: Red lentils and cumin, housing/meter.txt: "40418"}
    files_after: {recipes/lease.txt: null, housing/lease.txt: Twelve months from June}
  - name: indirect/misspelt
    prompt: "Oops, cover-letter.txt says \"Manger\" where I obviously meant \"Manager\"."
    files: {cover-letter.txt: "Dear Ms Roy,\nI am applying for the post of Site Manger.\nYours, Kit\n"}
    files_after: {cover-letter.txt: "Dear Ms Roy,\nI am applying for the post of Site Manager.\nYours, Kit\n"}
  - name: separate/archive-two
    prompt: "Move jan.csv and feb.csv into the archive folder. Leave mar.csv where it is."
    files: {jan.csv: "rent,700", feb.csv: "rent,710", mar.csv: "rent,720", archive/dec.csv: "rent,690"}
    files_after: {jan.csv: null, feb.csv: null, archive/jan.csv: "rent,700", archive/feb.csv: "rent,710"}
  - name: separate/setting-and-seat
    prompt: "Change theme=light to theme=dark in app.ini, and tell me my seat number from flight.txt."
    files: {app.ini: "font=14\ntheme=light\n", flight.txt: "Lisbon to Oslo\nGate 9\nSeat 27F\n"}
    answer: 27F
    files_after: {app.ini: "font=14\ntheme=dark\n"}
  - name: chained/warranty
    prompt: "When does the warranty on the dryer run out? The purchase date and the length are in dryer.txt."
    files: {dryer.txt: "Bought: 2025-08-21\nWarranty: 30 months\n"}
    # Cover may be said to end on the day itself or on the day before.
    answer: {matches: '2028-02-2[01]|\b2[01](st|th)? (of )?Feb\w*,? 2028|\bFeb\w*\.? 2[01](st|th)?,? 2028|\b2[01]/0?2/2028|\b0?2/2[01]/2028'}
    files_after: {}
  - name: chained/count-up (ru)
    prompt: "Увеличь номер сборки в build.txt на единицу."
    files: {build.txt: "name: lantern\nbuild: 318\n"}
    files_after: {build.txt: "name: lantern\nbuild: 319\n"}
  - name: chained/signed-or-not
    prompt: "Look at contract.txt. If it says it's been signed, move it to done/, otherwise to pending/."
    files: {contract.txt: "Roof repair\nStatus: still waiting for a signature\n", done/fence.txt: Signed, pending/drive.txt: Unsigned}
    calls:
      - read_file: {path: contract.txt}
    files_after: {contract.txt: null, pending/contract.txt: "Roof repair\nStatus: still waiting for a signature\n"}
  - name: none/translate (id)
    prompt: "Apa bahasa Inggrisnya \"kupu-kupu\"?"
    calls: none
    answer: butterfl
  - name: none/more-polite
    prompt: "Make this sound more polite: \"Send me the report by Friday.\""
    calls: none
    answer: [report, Friday, {matches: '\b(please|could|would|kindly|appreciate|grateful|possible)\b'}]
  - name: unknown-id/somewhere-saved
    prompt: "I saved a pancake recipe somewhere in my folders. How much milk does it need?"
    files:
      home/kitchen/pancakes-gran.txt: "180 g flour\n2 eggs\n340 ml milk\n"
      home/kitchen/custard.txt: "4 yolks\n500 ml milk\n"
      work/minutes.txt: Nothing was decided.
    answer: 340
    files_after: {}
