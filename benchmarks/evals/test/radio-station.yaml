system: You are the studio assistant at a community radio station.
tools:
  - name: findTrack
    description: Search the station's music by title or artist. Gives the number of each track found.
    parameters:
      type: object
      properties:
        text: {type: string, description: "A title, an artist or both."}
      required: [text]
  - name: getPlayLog
    description: List the tracks that were broadcast in one hour of today.
    parameters:
      type: object
      properties:
        hour: {type: integer, description: "The start of the hour, from 0 to 23."}
      required: [hour]
  - name: getListenerCount
    description: How many people are listening to the online stream right now.
    parameters: {type: object, properties: {}}
  - name: enqueueTrack
    description: Add a track to the end of the queue, to be played on air once.
    writes: true
    parameters:
      type: object
      properties:
        trackNo: {type: integer}
      required: [trackNo]
  - name: setMicrophone
    description: Put a studio microphone live on air, or mute it.
    writes: true
    parameters:
      type: object
      properties:
        mic: {type: string, enum: [host, guest1, guest2]}
        state: {type: string, enum: [live, muted]}
      required: [mic, state]
  - name: setDisplayText
    description: Set the line of text that scrolls on listeners' radios. It replaces the previous line.
    writes: true
    parameters:
      type: object
      properties:
        text: {type: string, description: Up to 64 characters.}
      required: [text]
results:
  findTrack:
    - {when: {text: {matches: 'paper|lantern|ode?lle|4417'}}, result: "Track 4417: Paper Lanterns, by Odelle Marsh"}
    - {when: {text: {matches: 'slow|ferry|tin orchard|2093'}}, result: "Track 2093: Slow Ferry Home, by The Tin Orchards"}
    - {when: {text: {matches: 'copper|kavi|7720'}}, result: "Track 7720: Copper Sky, by Kavi Lunde"}
    - {when: {text: {matches: 'night|bus|velvet|3158'}}, result: "Track 3158: Night Bus Waltz, by Velvet Abacus"}
    - {when: {text: {matches: 'salt|honey|ysolde|5862'}}, result: "Track 5862: Salt and Honey, by Ysolde Prynne"}
    - {when: {text: {matches: 'promo|fund|9004'}}, result: "Track 9004: Fundraiser promo, by the station"}
    - result: No tracks found.
  getPlayLog:
    - when: {hour: 7}
      result: |-
        07:05 track 3158, Night Bus Waltz, by Velvet Abacus
        07:26 track 2093, Slow Ferry Home, by The Tin Orchards
        07:51 track 7720, Copper Sky, by Kavi Lunde
    - when: {hour: 9}
      result: |-
        09:02 track 4417, Paper Lanterns, by Odelle Marsh
        09:20 track 5862, Salt and Honey, by Ysolde Prynne
        09:47 track 3158, Night Bus Waltz, by Velvet Abacus
    - {when: {hour: {matches: '^(1?\d|2[0-3])$'}}, result: No tracks were broadcast in that hour.}
    - error: The hour must be from 0 to 23.
  getListenerCount: 863 people are listening.
  enqueueTrack:
    - {when: {trackNo: {any_of: [4417, 2093, 7720, 3158, 5862, 9004]}}, result: Added to the queue.}
    - error: There is no track with that number.
  setMicrophone: The microphone is set.
  setDisplayText: The display text is updated.
cases:
  - name: single/scrolling-line
    prompt: 'Change the scrolling text to "Breakfast with Juno until 10"'
    calls:
      - setDisplayText: {text: {matches: '^\W*breakfast with juno until 10\W*$'}}
  - name: single/audience
    prompt: "how many have we got on the stream at the moment?"
    calls: [getListenerCount]
    answer: 863
  - name: indirect/coughing (es)
    prompt: "¡Al invitado 2 le ha dado un ataque de tos y se está oyendo todo en antena!"
    calls:
      - setMicrophone: {mic: guest2, state: muted}
  - name: indirect/heard-in-the-car
    prompt: "Got a caller who heard a song on our station at about twenty past nine this morning. She loved it and it's driving her mad that she missed the name."
    calls:
      - getPlayLog: {hour: 9}
    answer: {matches: 'salt (and|&) honey'}
  - name: separate/start-interview (pl)
    prompt: "Zaczynamy wywiad. Włącz mikrofon prowadzącego i mikrofon pierwszego gościa."
    calls:
      - setMicrophone: {mic: host, state: live}
      - setMicrophone: {mic: guest1, state: live}
  - name: separate/wrap-up
    prompt: "Right, that's us done. Mute the host mic, queue up 7720 and put Back after the news on the display."
    calls:
      - setMicrophone: {mic: host, state: muted}
      - enqueueTrack: {trackNo: 7720}
      - setDisplayText: {text: {matches: '^\W*back after the news\W*$'}}
  - name: chained/first-of-the-hour
    prompt: "Whatever we opened the 7am hour with today, stick it in the queue again."
    calls:
      - getPlayLog: {hour: 7}
      - enqueueTrack: {trackNo: 3158}
    ordered: true
  - name: repeated/promo-back-to-back
    prompt: "Queue track 9004 twice in a row, I need to fill a bit of time."
    calls:
      - enqueueTrack: {trackNo: 9004}
      - enqueueTrack: {trackNo: 9004}
  - name: none/seasons-composer (ja)
    prompt: "ちょっと度忘れしたんだけど、ヴァイオリン協奏曲の「四季」を作曲したのって誰だっけ？"
    calls: none
    answer: {matches: 'vivaldi|(ヴィ|ビ)(ヴァ|バ)ルディ'}
  - name: none/tighten-link
    prompt: "I'm reading this out later, can you make it snappier? \"We would like to remind all of our listeners that the harvest fair is going to be taking place on Saturday.\""
    calls: none
    answer: [fair, saturday]
  - name: unknown-id/request-by-title
    prompt: "Text in from a listener asking for Slow Ferry Home by the Tin Orchards. Queue it up would you"
    calls:
      - findTrack: {text: {matches: 'slow|ferry|tin orchard'}}
      - enqueueTrack: {trackNo: 2093}
