system: You are the assistant in a mobile network's app. The customer is signed in to their family account.
tools:
  - name: lines
    description: The phone lines on the account, with the line id and the user of each.
  - name: usage
    description: The data and call minutes that a line has left this month.
    parameters:
      type: object
      properties:
        line: {type: string, description: "Line id, such as L10."}
      required: [line]
  - name: buy_data_pack
    description: Buy one pack of extra data for a line. It is charged to the next bill.
    writes: true
    parameters:
      type: object
      properties:
        line: {type: string, description: Line id.}
        size: {type: string, enum: [1GB, 5GB, 20GB]}
      required: [line, size]
  - name: roaming
    description: Allow or disallow the use of a line abroad. It is off unless it has been turned on.
    writes: true
    parameters:
      type: object
      properties:
        line: {type: string, description: Line id.}
        enabled: {type: boolean}
      required: [line, enabled]
  - name: bar_caller
    description: Block all calls and texts from a phone number to a line.
    writes: true
    parameters:
      type: object
      properties:
        line: {type: string, description: Line id.}
        caller: {type: string, description: The phone number to block.}
      required: [line, caller]
  - name: suspend_sim
    description: Suspend a line's SIM, so that nobody can make calls or use data with it.
    writes: true
    parameters:
      type: object
      properties:
        line: {type: string, description: Line id.}
      required: [line]
results:
  lines: |-
    L27  Corinne (account holder)
    L43  Dev
    L58  Maisie
    L86  Otto
  usage:
    - {when: {line: L27}, result: "L27: 14 GB of data and 320 minutes left."}
    - {when: {line: L43}, result: "L43: 6 GB of data and 185 minutes left."}
    - {when: {line: L58}, result: "L58: 0.4 GB of data and 470 minutes left."}
    - {when: {line: L86}, result: "L86: 9 GB of data and 35 minutes left."}
    - error: ERR_LINE no line with that id on this account
  buy_data_pack:
    - {when: {line: &lines {any_of: [L27, L43, L58, L86]}}, result: "OK, 1 pack added."}
    - error: ERR_LINE no line with that id on this account
  roaming:
    - {when: {line: *lines, enabled: true}, result: "OK, roaming is on."}
    - {when: {line: *lines, enabled: false}, result: "OK, roaming is off."}
    - error: ERR_LINE no line with that id on this account
  bar_caller:
    - {when: {line: *lines}, result: "OK, the number is blocked."}
    - error: ERR_LINE no line with that id on this account
  suspend_sim:
    - {when: {line: *lines}, result: "OK, the SIM is suspended."}
    - error: ERR_LINE no line with that id on this account
cases:
  - name: single/five-gigs
    prompt: "add five gigs to L43"
    calls:
      - buy_data_pack: {line: L43, size: 5GB}
  - name: single/minutes-left (zh)
    prompt: "帮我查一下 L43 这个月还剩多少通话分钟。"
    calls:
      - usage: {line: L43}
    answer: {any_of: [185, 一百八十五]}
  - name: indirect/stolen
    prompt: "Someone just snatched my son's phone on the bus, it's line L86. I'm scared they'll run up a huge bill!"
    calls:
      - suspend_sim: {line: L86}
  - name: indirect/trip-abroad (fr)
    prompt: "Je pars au Canada ce soir et il faut que ma ligne L27 marche là-bas."
    calls:
      - roaming: {line: L27, enabled: true}
  - name: separate/two-nuisance-numbers
    prompt: "Block 07700 900417 and 07700 900862 on L27, they're both spam."
    calls:
      - bar_caller: {line: L27, caller: {matches: '^\D*(0|44\D*)?7700\D*900\D*417$'}}
      - bar_caller: {line: L27, caller: {matches: '^\D*(0|44\D*)?7700\D*900\D*862$'}}
  - name: separate/back-home
    prompt: "We're home again so switch roaming off for L43. Also how much data has L27 got left?"
    calls:
      - roaming: {line: L43, enabled: false}
      - usage: {line: L27}
    answer: {any_of: [14, fourteen]}
  - name: chained/top-up-if-low
    prompt: "If L58 is down to less than 1 GB, get it the 5GB pack."
    calls:
      - usage: {line: L58}
      - buy_data_pack: {line: L58, size: 5GB}
    ordered: true
  - name: chained/less-data (pt)
    prompt: "Veja qual das linhas, L43 ou L86, tem menos dados sobrando e compre um pacote de 1 GB para ela."
    calls:
      - usage: {line: L43}
      - usage: {line: L86}
      - buy_data_pack: {line: L43, size: 1GB}
  - name: repeated/two-packs
    prompt: "Can I get two of the 20GB packs on L27? Our broadband is out and I'm tethering all week."
    calls:
      - buy_data_pack: {line: L27, size: 20GB}
      - buy_data_pack: {line: L27, size: 20GB}
  - name: none/what-is-esim
    prompt: "what's the difference between an eSIM and a normal SIM?"
    calls: none
    answer: {matches: 'embed|built|digital|physical|virtual|chip|card|software|electronic'}
  - name: unknown-id/daughter-abroad
    prompt: "Turn on roaming for Maisie's phone."
    calls:
      - lines
      - roaming: {line: L58, enabled: true}
