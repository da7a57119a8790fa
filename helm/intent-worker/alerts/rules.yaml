# Each alert has an entry in docs/runbook.md and cases in tests/deploy/alerts.yaml.
# Grouping by namespace and job joins a deployment's replicas, and keeps deployments apart.
groups:
  - name: intent-worker
    rules:
      # Only a call closes a circuit, so an idle replica's stays open after the provider is back.
      # The cause is no label: one that changes would start the wait again.
      - alert: IntentProviderDown
        expr: |
          min by (namespace, job, provider, model) (
            intent_provider_up == 0
            unless on (namespace, job, instance, provider, model) (
              intent_provider_waiting == 0
              unless on (namespace, job, instance, provider, model)
              rate(intent_model_calls_total[5m]) > 0
            )
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The model {{ $labels.provider }}/{{ $labels.model }} is down."
          description: >-
            Requests wait in Kafka, or go to the fallback.
            {{- range printf "max by (cause) (intent_provider_last_error{namespace=%q, job=%q, provider=%q, model=%q}) == 1" $labels.namespace $labels.job $labels.provider $labels.model | query | sortByLabel "cause" }}
            Cause: {{ .Labels.cause }}.
            {{- end }}
          runbook: docs/runbook.md#intentproviderdown

      # Every worker has this series. A deployment is remembered for a day after its last scrape.
      - alert: IntentWorkerGone
        expr: |
          group by (namespace, job) (present_over_time(intent_catalog_problems[1d]))
          unless group by (namespace, job) (intent_catalog_problems)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "No worker of {{ $labels.job }} reports."
          description: Requests stay in Kafka, and no other alert of this deployment can fire.
          runbook: docs/runbook.md#intentworkergone

      - alert: IntentReplicaDown
        expr: |
          max by (namespace, job, instance) (up) == 0
          and on (namespace, job) intent_catalog_problems
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "The worker at {{ $labels.instance }} does not answer."
          description: The other replicas have taken over its partitions, unless it still holds them.
          runbook: docs/runbook.md#intentreplicadown

      - alert: IntentHeld
        expr: max by (namespace, job, intent, version) (max_over_time(intent_held[1m])) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "The provider refuses every request of {{ $labels.intent }} version {{ $labels.version }}."
          description: Its requests wait. The log event intent_held has the provider's words.
          runbook: docs/runbook.md#intentheld

      - alert: IntentLeftPaused
        expr: sum by (namespace, job, intent, version) (intent_waiting{reason="paused"}) > 0
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.intent }} version {{ $labels.version }} has been paused for an hour."
          description: "{{ $value }} of its requests wait in workers, and more may wait in Kafka."
          runbook: docs/runbook.md#intentleftpaused

      # A batch job may take a day, and a second attempt another. Its results need time to drain.
      - alert: IntentBacklogAgeing
        expr: |
          (
            max by (namespace, job, route) (intent_oldest_request_age_seconds) > 600
            unless on (namespace, job, route) max_over_time(intent_waits_for_jobs[15m]) == 1
          )
          or max by (namespace, job, route) (intent_oldest_request_age_seconds) > 50 * 3600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The route {{ $labels.route }} is falling behind."
          description: "Its oldest request has waited {{ $value | humanizeDuration }}."
          runbook: docs/runbook.md#intentbacklogageing

      # A loss is mostly found as a worker starts, so the first sample of a series counts too.
      - alert: IntentRecordsLost
        expr: |
          count by (namespace, job, topic, cause) (
            increase(intent_log_losses_total[1h]) > 0
            or (
              max_over_time(intent_log_losses_total[1h]) > 0
              unless present_over_time(intent_log_losses_total[1h] offset 1h)
            )
          )
        labels:
          severity: critical
        annotations:
          summary: "The topic {{ $labels.topic }} has lost records ({{ $labels.cause }})."
          description: Requests among them that had no document will get none. The log has the offsets.
          runbook: docs/runbook.md#intentrecordslost

      # Abstaining and being unsure are ends that the intent asks for. The floor keeps a quiet
      # version's few failures from being a high rate.
      - alert: IntentFailureRateHigh
        expr: |
          sum by (namespace, job, intent, version) (
            rate(intent_requests_total{intent!="", outcome!~"success|abstained|unsure"}[15m])
          )
          /
          sum by (namespace, job, intent, version) (rate(intent_requests_total[15m]))
          > 0.1
          and
          sum by (namespace, job, intent, version) (
            increase(intent_requests_total{outcome!~"success|abstained|unsure"}[15m])
          ) >= 5
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.intent }} version {{ $labels.version }} fails too often."
          description: "{{ $value | humanizePercentage }} of its requests failed in the last 15 minutes."
          runbook: docs/runbook.md#intentfailureratehigh

      - record: version:intent_requests:increase30m
        expr: |
          sum by (namespace, job, intent, version) (increase(intent_requests_total[30m]))
          + sum by (namespace, job, intent, version) (increase(intent_steps_total[30m]))
          or sum by (namespace, job, intent, version) (increase(intent_requests_total[30m]))
      - record: version:intent_failures:increase30m
        expr: |
          sum by (namespace, job, intent, version) (increase(intent_requests_total{outcome!="success"}[30m]))
          + sum by (namespace, job, intent, version) (increase(intent_steps_total{outcome!="success"}[30m]))
          or sum by (namespace, job, intent, version) (increase(intent_requests_total{outcome!="success"}[30m]))
      - record: intent:intent_stable_failures:ratio30m
        expr: |
          sum by (namespace, job, intent) (
            version:intent_failures:increase30m and on (namespace, job, intent, version) intent_info{rollout="stable"}
          )
          /
          sum by (namespace, job, intent) (
            version:intent_requests:increase30m and on (namespace, job, intent, version) intent_info{rollout="stable"}
          )

      # The gap must pass five points, and twice the largest standard error of so few requests.
      - alert: IntentCanaryWorse
        expr: |
          (
            version:intent_failures:increase30m / version:intent_requests:increase30m
            - on (namespace, job, intent) group_left intent:intent_stable_failures:ratio30m
          ) > 0.05
          > 1 / sqrt(version:intent_requests:increase30m)
          and on (namespace, job, intent, version) intent_info{rollout="canary"}
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The canary {{ $labels.intent }} version {{ $labels.version }} does worse than the stable version."
          description: "A further {{ $value | humanizePercentage }} of its requests failed in the last 30 minutes."
          runbook: docs/runbook.md#intentcanaryworse

      # By three standard errors, since it is tested all day long.
      - alert: IntentSpecialistDrifting
        expr: |
          sum by (namespace, job, intent, version) (increase(intent_audit_total{agreed="false"}[6h]))
          /
          sum by (namespace, job, intent, version) (increase(intent_audit_total[6h]))
          >
          max by (namespace, job, intent, version) (intent_specialist_max_error)
          + 3 * sqrt(
            max by (namespace, job, intent, version) (intent_specialist_max_error * (1 - intent_specialist_max_error))
            / sum by (namespace, job, intent, version) (increase(intent_audit_total[6h]))
          )
          and
          sum by (namespace, job, intent, version) (increase(intent_audit_total{agreed="false"}[6h])) >= 5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The specialist of {{ $labels.intent }} version {{ $labels.version }} no longer agrees with the model."
          description: "They differed on {{ $value | humanizePercentage }} of the audits of the last 6 hours, which is beyond max_error."
          runbook: docs/runbook.md#intentspecialistdrifting

      - alert: IntentCatalogProblems
        expr: max by (namespace, job) (intent_catalog_problems) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: An intent file or a data source does not load.
          description: "Problems: {{ $value }}. The last good definitions are in use, and a restarted worker may refuse to start."
          runbook: docs/runbook.md#intentcatalogproblems

      # Recorded, so that the alert reads a week of one series and not of every version's.
      - record: job:intent_cost:increase1h
        expr: sum by (namespace, job) (increase(intent_cost_total[1h]))

      # Against the week's peak, since a mean would make every working day a spike.
      # The last clause waits until there is a whole hour to compare with.
      - alert: IntentSpendSpike
        expr: |
          job:intent_cost:increase1h > 1
          and job:intent_cost:increase1h > 2 * max_over_time(job:intent_cost:increase1h[7d] offset 1h)
          and count_over_time(job:intent_cost:increase1h[7d] offset 2h)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Spend is over twice that of the week's dearest hour.
          description: 'The last hour cost {{ $value | printf "%.2f" }}.'
          runbook: docs/runbook.md#intentspendspike

      # Every replica reports the whole of a budget. One with `each` has no `left`, so no alert.
      - alert: IntentBudgetNearlySpent
        expr: max by (namespace, job, budget) (intent_budget_spent / (intent_budget_spent + intent_budget_left)) >= 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The budget {{ $labels.budget }} is running out."
          description: "{{ $value | humanizePercentage }} of it is spent or reserved in this period."
          runbook: docs/runbook.md#intentbudgetnearlyspent

      # A budget keeps a rest that is too small for a call's worst case, so it never reaches 100%.
      # What is only reserved, as by batch jobs, mostly comes back.
      - alert: IntentBudgetSpent
        expr: |
          max by (namespace, job, budget) (
            (intent_budget_spent - intent_budget_reserved) / (intent_budget_spent + intent_budget_left)
          ) >= 0.9
          and on (namespace, job) (
            intent_waiting{reason="budget"} > 0 unless on (namespace, job, instance) intent_store_up == 0
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The budget {{ $labels.budget }} is spent."
          description: Requests wait for its next period.
          runbook: docs/runbook.md#intentbudgetspent

      - alert: IntentStoreAway
        expr: min by (namespace, job) (intent_store_up) == 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "A worker of {{ $labels.job }} cannot use the store."
          description: Calls under a budget and batch jobs wait. The log event store_unavailable has the cause.
          runbook: docs/runbook.md#intentstoreaway

      # Only a read ends an outage, so it counts while the replica has requests that wait.
      - alert: IntentStorageAway
        expr: |
          min by (namespace, job, storage) (
            intent_storage_up == 0
            and on (namespace, job, instance) max_over_time(intent_waiting{reason="outage"}[2m]) > 0
          )
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "The storage {{ $labels.storage }} cannot be read."
          description: Requests that point into it wait. The log event storage_away has the cause.
          runbook: docs/runbook.md#intentstorageaway

      - record: budget:intent_budget_lost:max
        expr: max by (namespace, job, budget) (intent_budget_lost)

      # For an hour, since workers have put the total back. Under `each`, for as long as requests wait.
      - alert: IntentLedgerLost
        expr: |
          (
            budget:intent_budget_lost:max > 0
            unless budget:intent_budget_lost:max == last_over_time(budget:intent_budget_lost:max[1h] offset 1h)
          )
          or (
            (budget:intent_budget_lost:max > 0 unless on (namespace, job, budget) intent_budget_left)
            and on (namespace, job) intent_waiting{reason="budget"} > 0
          )
        labels:
          severity: critical
        annotations:
          summary: "The store has lost what the budget {{ $labels.budget }} had spent."
          description: 'Workers have put back {{ $value | printf "%.2f" }}. Under `each`, that counts against every tenant.'
          runbook: docs/runbook.md#intentledgerlost

      - alert: IntentBatchJobsFailing
        expr: sum by (namespace, job, provider) (increase(intent_batch_jobs_total{outcome="failed"}[1h])) > 0
        labels:
          severity: warning
        annotations:
          summary: "A batch job of {{ $labels.provider }} has failed."
          description: Its calls go to the fallback, or into another job. The log event batch_failed has the cause.
          runbook: docs/runbook.md#intentbatchjobsfailing

      # Tries can be 15 minutes apart. One refusal alone has left the window before this fires.
      - alert: IntentBatchJobsRefused
        expr: |
          sum by (namespace, job, provider) (increase(intent_batch_jobs_total{outcome="refused"}[20m])) > 0
          unless sum by (namespace, job, provider) (increase(intent_batch_jobs_total{outcome="created"}[20m])) > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "The provider {{ $labels.provider }} takes no batch job."
          description: Requests wait. The log event batch_refused has the cause.
          runbook: docs/runbook.md#intentbatchjobsrefused
