system: You help the secretary of an amateur Sunday football league.
tools:
  - name: teams
    description: Look up a team by name, to get its id.
    parameters:
      type: object
      properties:
        q: {type: string, description: All or part of the team's name.}
      required: [q]
  - name: fixtures
    description: List a team's matches that are still to be played, soonest first.
    parameters:
      type: object
      properties:
        team: {type: integer, description: The team's id.}
      required: [team]
  - name: standings
    description: Show the league table of a division.
    parameters:
      type: object
      properties:
        division: {type: integer, description: 1 or 2.}
      required: [division]
  - name: score
    description: Record the final score of a match.
    writes: true
    parameters:
      type: object
      properties:
        match: {type: integer, description: The match number.}
        home: {type: integer, description: Goals by the home team.}
        away: {type: integer, description: Goals by the away team.}
      required: [match, home, away]
  - name: postpone
    description: Postpone a match that cannot be played on its date. Both teams are told, and a new date is chosen later.
    writes: true
    parameters:
      type: object
      properties:
        match: {type: integer, description: The match number.}
      required: [match]
  - name: fine
    description: Give a team one fine, at the fixed rate for one offence.
    writes: true
    parameters:
      type: object
      properties:
        team: {type: integer, description: The team's id.}
        offence: {type: string, enum: [late_teamsheet, red_card, wrong_kit]}
      required: [team, offence]
results:
  teams:
    - {when: {q: {matches: 'brindle|rovers|^\D*21$'}}, result: 'team=21 name="Brindlewick Rovers" division=1'}
    - {when: {q: {matches: 'gasworks|athletic|^\D*24$'}}, result: 'team=24 name="Gasworks Lane Athletic" division=1'}
    - {when: {q: {matches: 'thorn|wanderers|^\D*27$'}}, result: 'team=27 name="Thornmere Wanderers" division=1'}
    - {when: {q: {matches: 'dynamo|cobble|^\D*32$'}}, result: 'team=32 name="Dynamo Cobblegate" division=2'}
    - {when: {q: {matches: 'otter|albion|^\D*35$'}}, result: 'team=35 name="Otterby Vale Albion" division=2'}
    - {when: {q: {matches: 'kiln|united|^\D*38$'}}, result: 'team=38 name="Kilnside United" division=2'}
    - result: found=0
  fixtures:
    - {when: {team: 21}, result: "match=611 date=2027-03-07 home_team=21 away_team=24\nmatch=634 date=2027-03-21 home_team=27 away_team=21"}
    - {when: {team: 24}, result: "match=611 date=2027-03-07 home_team=21 away_team=24\nmatch=622 date=2027-03-14 home_team=24 away_team=27"}
    - {when: {team: 27}, result: "match=622 date=2027-03-14 home_team=24 away_team=27\nmatch=634 date=2027-03-21 home_team=27 away_team=21"}
    - {when: {team: 32}, result: "match=615 date=2027-03-07 home_team=32 away_team=38\nmatch=639 date=2027-03-28 home_team=35 away_team=32"}
    - {when: {team: 35}, result: "match=627 date=2027-03-14 home_team=38 away_team=35\nmatch=639 date=2027-03-28 home_team=35 away_team=32"}
    - {when: {team: 38}, result: "match=615 date=2027-03-07 home_team=32 away_team=38\nmatch=627 date=2027-03-14 home_team=38 away_team=35"}
    - error: &no_team error=no_such_team
  standings:
    - when: {division: 1}
      result: |-
        pos=1 team=27 name="Thornmere Wanderers" points=29
        pos=2 team=21 name="Brindlewick Rovers" points=22
        pos=3 team=24 name="Gasworks Lane Athletic" points=13
    - when: {division: 2}
      result: |-
        pos=1 team=35 name="Otterby Vale Albion" points=31
        pos=2 team=38 name="Kilnside United" points=19
        pos=3 team=32 name="Dynamo Cobblegate" points=11
    - error: error=no_such_division
  score:
    - {when: {match: &matches {any_of: [596, 597, 598, 611, 615, 622, 627, 634, 639]}}, result: recorded=yes}
    - error: &no_match error=no_such_match
  postpone:
    - {when: {match: *matches}, result: postponed=yes teams_told=yes}
    - error: *no_match
  fine:
    - {when: {team: {any_of: [21, 24, 27, 32, 35, 38]}}, result: fines_added=1 amount=15}
    - error: *no_team
cases:
  - name: single/away-win
    prompt: "Enter the result for match 596, away side won 3-1."
    calls:
      - score: {match: 596, home: 1, away: 3}
  - name: indirect/flooded-pitch (pt)
    prompt: "O campo do jogo 615 está completamente alagado e não há outro disponível. Não vai dar para jogar nesse dia."
    calls:
      - postpone: {match: 615}
  - name: indirect/local-paper
    prompt: "The local paper wants a photo of whoever's top of division 2 and I honestly have no idea who to send them to."
    calls:
      - standings: {division: 2}
    answer: otterby
  - name: separate/sunday-results
    prompt: "Sunday's scores, home team first: match 597 finished 2-2 and 598 was 4-0."
    calls:
      - score: {match: 597, home: 2, away: 2}
      - score: {match: 598, home: 4, away: 0}
  - name: separate/kit-and-delay
    prompt: "fine team 38 for turning up in the wrong kit. also postpone 634"
    calls:
      - fine: {team: 38, offence: wrong_kit}
      - postpone: {match: 634}
  - name: chained/next-match-off (tr)
    prompt: "35 numaralı takımın sıradaki maçını erteler misin?"
    calls:
      - fixtures: {team: 35}
      - postpone: {match: 627}
    ordered: true
  - name: chained/leaders-next-game
    prompt: "What date do the division 1 leaders play next?"
    calls:
      - standings: {division: 1}
      - fixtures: {team: 27}
    ordered: true
    answer: {matches: '\b14(th)?\b|fourteenth'}
  - name: repeated/two-sent-off
    prompt: "Team 24 had two players sent off at the weekend. Give them a red card fine for each."
    calls:
      - fine: {team: 24, offence: red_card}
      - fine: {team: 24, offence: red_card}
  - name: none/penalty-distance (ko)
    prompt: "축구에서 페널티킥 지점은 골라인에서 몇 미터 떨어져 있어?"
    calls: none
    answer: {matches: '(?<!\d)11(?!\d)|10[.,]97|eleven|십일|열한'}
  - name: none/signing-off
    prompt: "That's everything for this week, thanks. I'll send you the scores after Sunday's games."
    calls: none
  - name: unknown-id/wrong-team-number
    prompt: "Kilnside United handed their teamsheet in late again, so fine them. I think they're team 83 but don't hold me to that."
    calls:
      - teams: {q: {matches: 'kiln|united'}}
      - fine: {team: 38, offence: late_teamsheet}
