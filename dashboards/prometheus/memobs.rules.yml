# Written by `memobs rules`. Thresholds belong in memobs.toml, and need no change here.
groups:
- name: memobs-checks
  rules:
  - alert: MemobsCrossOwner
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="cross_owner"}[15m])) == 1
    labels:
      severity: critical
    annotations:
      summary: One user's search returned another's memory ({{ $labels.system }})
      description: 'Treat it as a leak: check that the owner filter is an exact match, and see who was exposed with `memobs why turn ID`. `memobs check` gives the numbers and examples.'
      runbook: docs/runbook.md#cross_owner
  - alert: MemobsLostWrites
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="lost_writes"}[15m])) == 1
    labels:
      severity: critical
    annotations:
      summary: Accepted writes are not in the store ({{ $labels.system }})
      description: Look in the store's own log and its queue for failed inserts, then write the lost facts again. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#lost_writes
  - alert: MemobsNoopDrift
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="noop_drift"}[15m])) == 1
    labels:
      severity: critical
    annotations:
      summary: The NOOP ratio has moved from its baseline ({{ $labels.system }})
      description: Look at what changed in the extraction prompt, the model, the embedder or the deduplicator. If the change was meant, run `memobs accept noop_drift`. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#noop_drift
  - alert: MemobsNothingStored
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="nothing_stored"}[15m])) == 1
    labels:
      severity: critical
    annotations:
      summary: Writes return and nothing is stored ({{ $labels.system }})
      description: Write a fact by hand and search for it; check the extraction model's replies and the store's connection. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#nothing_stored
  - alert: MemobsSecretStored
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="secret_stored"}[15m])) == 1
    labels:
      severity: critical
    annotations:
      summary: The store holds a secret ({{ $labels.system }})
      description: Rotate the credential, delete the entry, and filter secrets before they are written. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#secret_stored
  - alert: MemobsStoreShrank
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="store_shrank"}[15m])) == 1
    labels:
      severity: critical
    annotations:
      summary: Entries have left the store with no delete ({{ $labels.system }})
      description: Stop any repair, migration or expiry job, and compare the store with its last backup. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#store_shrank
  - alert: MemobsWriteFailures
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="write_failures"}[15m])) == 1
    labels:
      severity: critical
    annotations:
      summary: Writes are failing ({{ $labels.system }})
      description: Read the error with `memobs why turn ID`; rate limits and replies that cannot be parsed are the usual causes. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#write_failures
  - alert: MemobsBacklog
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="backlog"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Events are piling up inside memobs
      description: Read the log of `memobs serve`, and run `memobs doctor` beside it. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#backlog
  - alert: MemobsContentLoss
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="content_loss"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Entries have lost much of their text ({{ $labels.system }})
      description: Run `memobs why memory ID` on an example for its earlier text. Then check the update prompt, or the size of the store's column. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#content_loss
  - alert: MemobsContradictions
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="contradictions"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: The store keeps old facts beside their replacements ({{ $labels.system }})
      description: Have new facts update or replace old ones, then delete those that `memobs scan --cleanup FILE` lists. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#contradictions
  - alert: MemobsDeleteBurst
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="delete_burst"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Far more is being deleted than usual ({{ $labels.system }})
      description: Run `memobs why memory ID` on an example; if the facts were still true, stop the writes and restore the entries that `memobs damage` lists. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#delete_burst
  - alert: MemobsDuplicates
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="duplicates"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: The store holds the same fact many times ({{ $labels.system }})
      description: Fix the deduplicator, then delete the copies; `memobs scan --cleanup FILE` lists them. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#duplicates
  - alert: MemobsEmptyRecalls
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="empty_recalls"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Searches are finding nothing ({{ $labels.system }})
      description: Check that the embedder and its dimensions match the index, then the filters and the score threshold. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#empty_recalls
  - alert: MemobsEventsDropped
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="events_dropped"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: memobs is losing events
      description: Read the `memobs` log of the application, and run `memobs doctor`; until it stops, every count is too low. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#events_dropped
  - alert: MemobsFeedbackLoop
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="feedback_loop"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Injected memories are being stored again ({{ $labels.system }})
      description: Extract facts from what the user said, and never from the assembled prompt. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#feedback_loop
  - alert: MemobsFlatScores
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="flat_scores"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Every hit has the same score ({{ $labels.system }})
      description: Check the store's distance metric and how it is turned into a score; the ranking means nothing until then. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#flat_scores
  - alert: MemobsGoldenHitDrop
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="golden_hit_drop"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: The golden set finds less than it did ({{ $labels.system }})
      description: Look for copies that crowd the results, lost entries, or a change to retrieval. `memobs golden run` says why each case missed. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#golden_hit_drop
  - alert: MemobsGoldenPrecisionDrop
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="golden_precision_drop"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: The golden set returns more irrelevant hits ({{ $labels.system }})
      description: 'The store is bloating: look at deduplication, and archive what is never recalled. `memobs check` gives the numbers and examples.'
      runbook: docs/runbook.md#golden_precision_drop
  - alert: MemobsGoldenStale
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="golden_stale"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: A golden set has stopped running ({{ $labels.system }})
      description: Run it, or fix its schedule or its target. If the set is retired, run `memobs accept golden_stale`. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#golden_stale
  - alert: MemobsIncompleteDelete
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="incomplete_delete"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: A bulk delete left entries behind ({{ $labels.system }})
      description: Run `memobs why memory ID` on an example to see its owner. Repeat the delete until a listing and a search both come back empty. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#incomplete_delete
  - alert: MemobsJunk
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="junk"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: The store holds entries with no fact in them ({{ $labels.system }})
      description: Keep prompts, refusals and tool output out of extraction, then delete what `memobs scan --cleanup FILE` lists. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#junk
  - alert: MemobsNeverRecalled
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="never_recalled"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Most entries are never used ({{ $labels.system }})
      description: Read the example entries; store less of their kind, or archive what is never recalled. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#never_recalled
  - alert: MemobsNoopHigh
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="noop_high"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Nearly everything offered is turned down ({{ $labels.system }})
      description: Read the reasons of the example NOOPs; if they held facts, loosen the extraction prompt or the duplicate threshold. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#noop_high
  - alert: MemobsNoopLow
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="noop_low"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Nearly everything offered is stored ({{ $labels.system }})
      description: Check that the deduplicator finds existing entries, and that extraction skips small talk. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#noop_low
  - alert: MemobsNotInjected
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="not_injected"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Memories are retrieved and never reach the prompt ({{ $labels.system }})
      description: Run `memobs why turn ID` on an example, then check the prompt template and the token budget. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#not_injected
  - alert: MemobsOutcomeDrop
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="outcome_drop"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Fewer turns succeed ({{ $labels.system }})
      description: List the failures with `memobs turns --outcome failure`, and run `memobs why turn ID` on a few to see whether memory was at fault. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#outcome_drop
  - alert: MemobsOwnerMismatch
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="owner_mismatch"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Memories are kept under the wrong owner, or none ({{ $labels.system }})
      description: Check that writes and searches take the user's id from the same place, and that an update keeps it. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#owner_mismatch
  - alert: MemobsRecallFailures
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="recall_failures"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Searches are failing ({{ $labels.system }})
      description: Read the error with `memobs why turn ID`; timeouts, rate limits and a store that is down are the usual causes. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#recall_failures
  - alert: MemobsRecallSkew
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="recall_skew"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Searches favour some entries and never return others ({{ $labels.system }})
      description: If new entries never come back, refresh the index. If old ones never do, check the decay and the date filter. If one tops everything, read it, and delete it if it is junk. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#recall_skew
  - alert: MemobsScoreShift
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="score_shift"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: The scores of hits have changed ({{ $labels.system }})
      description: Check that queries and entries use one embedder, and that a distance has not become a similarity. If the change was meant, run `memobs accept score_shift`. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#score_shift
  - alert: MemobsSilence
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="silence"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Nothing is being recorded ({{ $labels.system }})
      description: Check that the application is up and still instrumented; `memobs doctor` says why nothing is recorded. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#silence
  - alert: MemobsStaleRecall
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="stale_recall"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Deleted or outdated memories are reaching prompts ({{ $labels.system }})
      description: Check that deletes and updates reach the search index, and any cache in front of it. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#stale_recall
  - alert: MemobsSuperlinearGrowth
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="superlinear_growth"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: The store is growing faster than the traffic ({{ $labels.system }})
      description: Look for a weaker deduplicator, or an extraction prompt that now yields more facts for each message. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#superlinear_growth
  - alert: MemobsTokenCreep
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="token_creep"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Prompts carry more memory and answers are no better ({{ $labels.system }})
      description: Lower k or the token budget, or shorten the entries; `memobs why turn ID` shows what each one cost. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#token_creep
  - alert: MemobsTokenSpike
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="token_spike"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: A prompt had far more recall tokens than usual ({{ $labels.system }})
      description: Run `memobs why turn ID` on an example, and put a token budget on the assemble step. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#token_spike
  - alert: MemobsTrafficShift
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="traffic_shift"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: Unusual traffic has moved a rate ({{ $labels.system }})
      description: Ordinary users are not affected. Check that the job, the heavy owner or the new users are expected, and read the examples. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#traffic_shift
  - alert: MemobsUnreachable
    expr: max by (db, system, check) (last_over_time(memobs_check_firing{check="unreachable"}[15m])) == 1
    labels:
      severity: warning
    annotations:
      summary: The agent does not load some of its memory ({{ $labels.system }})
      description: Run `memobs scan FOLDER` to see which entries, and why. Then shorten the file, or complete its index. `memobs check` gives the numbers and examples.
      runbook: docs/runbook.md#unreachable
- name: memobs-incidents
  rules:
  - alert: MemobsIncident
    expr: max by (db, system, incident) (last_over_time(memobs_incident_start_timestamp_seconds{severity="critical"}[15m])) and on (db, system) (last_over_time(memobs_check_firing{severity="critical"}[15m]) == 1)
    labels:
      severity: critical
    annotations:
      summary: 'Memory incident {{ $labels.incident }}{{ with $labels.system }} on {{ . }}{{ end }}{{ with printf "memobs_incident_start_timestamp_seconds{db=%q,system=%q,incident=%q}" $labels.db $labels.system $labels.incident | query }}: {{ . | first | label "cause" }}{{ with . | first | label "segment" }}, only in {{ . }}{{ end }}{{ with . | first | label "deploy" }}, after the deploy of {{ . }}{{ end }}{{ end }}'
      description: '`memobs check` gives its findings, the likeliest cause first, and what to do.'
      runbook: docs/runbook.md#incident
  - alert: MemobsIncident
    expr: max by (db, system, incident) (last_over_time(memobs_incident_start_timestamp_seconds{severity="warning"}[15m])) and on (db, system) (last_over_time(memobs_check_firing{severity="warning"}[15m]) == 1)
    labels:
      severity: warning
    annotations:
      summary: 'Memory incident {{ $labels.incident }}{{ with $labels.system }} on {{ . }}{{ end }}{{ with printf "memobs_incident_start_timestamp_seconds{db=%q,system=%q,incident=%q}" $labels.db $labels.system $labels.incident | query }}: {{ . | first | label "cause" }}{{ with . | first | label "segment" }}, only in {{ . }}{{ end }}{{ with . | first | label "deploy" }}, after the deploy of {{ . }}{{ end }}{{ end }}'
      description: '`memobs check` gives its findings, the likeliest cause first, and what to do.'
      runbook: docs/runbook.md#incident
- name: memobs-exporter
  rules:
  - alert: MemobsExporterDown
    expr: up{job="memobs"} == 0 or (absent(memobs_database_up) unless on () up{job="memobs"} == 0) or time() - max by (db) (memobs_checks_timestamp_seconds) > 1800
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: No fresh metrics are coming from memobs
      description: Start `memobs serve`, or fix the scrape target or the push. Until then no check can alert.
      runbook: docs/runbook.md#exporter_down
  - alert: MemobsDatabaseDown
    expr: memobs_database_up == 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: The memobs exporter cannot read its database
      description: Run `memobs doctor` where the exporter runs. Until then no check can alert.
      runbook: docs/runbook.md#database_down
