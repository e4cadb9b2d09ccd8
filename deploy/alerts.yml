# Prometheus rules for workers scraped as the job "ghirbal". docs/operations.md says what to do about each.
groups:
  - name: ghirbal
    rules:
      - alert: GhirbalNoWorker
        expr: absent(up{job="ghirbal"} == 1)
        for: 2m
        labels: {severity: page}
        annotations: {summary: No worker is running.}

      - alert: GhirbalLoopStuck
        expr: ghirbal_loop_age_seconds > 300
        labels: {severity: page}
        annotations: {summary: "The loop of {{ $labels.instance }} has stopped going round."}

      - alert: GhirbalWaiting
        expr: avg_over_time((sum by (instance) (ghirbal_waiting))[5m:15s]) > 0.8
        for: 2m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.instance }} is waiting for Kafka, its group, the model or the schema registry."}

      - alert: GhirbalPostsExpired
        # The second half catches a loss that is found at start-up, before the first scrape.
        expr: >-
          increase(ghirbal_expired_posts_total[1h]) > 0
          or (ghirbal_expired_posts_total > 0 unless ghirbal_expired_posts_total offset 1h > 0)
        labels: {severity: page}
        annotations: {summary: Retention removed posts before they were judged.}

      - alert: GhirbalFallingBehind
        expr: sum(ghirbal_lag) > 1000 and sum(ghirbal_lag) > 120 * sum(rate(ghirbal_decisions_total[5m]))
        for: 10m
        labels: {severity: page}
        annotations: {summary: The backlog is more than two minutes of work.}

      - alert: GhirbalReconnecting
        expr: increase(ghirbal_reconnects_total[15m]) > 5
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.instance }} keeps replacing its Kafka clients."}

      - alert: GhirbalDeadLetters
        expr: sum(rate(ghirbal_dead_letters_total[10m])) > 0.01 * sum(rate(ghirbal_decisions_total[10m]))
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: More than one record in a hundred is not a post.}

      - alert: GhirbalModelFailures
        expr: sum(increase(ghirbal_unscored_total{reason="model_failed"}[1h])) > 10
        labels: {severity: ticket}
        annotations: {summary: Posts are making the model fail.}

      - alert: GhirbalCacheUnavailable
        expr: sum(rate(ghirbal_cache_lookups_total{result="unavailable"}[5m])) > 0
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: The score cache is out of reach.}

      - record: ghirbal:mean_score:1h
        expr: >-
          sum by (language, task) (increase(ghirbal_score_sum[1h]))
          / (sum by (language, task) (increase(ghirbal_score_count[1h])) > 200)

      - alert: GhirbalScoreDrift
        expr: abs(ghirbal:mean_score:1h - avg_over_time(ghirbal:mean_score:1h[7d])) > 0.1
        for: 2h
        labels: {severity: ticket}
        annotations: {summary: "The mean {{ $labels.task }} score in {{ $labels.language }} has moved."}
