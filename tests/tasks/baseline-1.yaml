# The suite that baseline-1.json was written from.
- id: moved
  history:
    - {id: old, date: 2025-01-05, speaker: Zoë, text: I live in Porto.}
    - {id: new, date: 2025-04-18 09:30, text: Now I live in Tallinn.}
    - {date: 2025-04-19, owner: stranger, text: 我住在成都。}
  memories: I keep bees.
  questions:
    - question: Where do I live?
      date: 2025-05-01
      answer: Tallinn
      must_include: live
      must_exclude: Porto
      criteria: It is polite.
      evidence: new
      outdated: old
    - {id: landlord, question: "Which landlord?", refuse: true}
