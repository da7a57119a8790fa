# Cases for `promtool test rules`. A case without `exp_alerts` expects silence.
rule_files: [../../helm/intent-worker/alerts/rules.yaml]
evaluation_interval: 1m
tests:
  - name: a provider that is down alerts once for all replicas, with its cause, until it is back
    interval: 1m
    input_series:
      - {series: 'intent_provider_up{job="w", instance="a", provider="p", model="m"}', values: 1 0x10 1x5}
      - {series: 'intent_provider_up{job="w", instance="b", provider="p", model="m"}', values: 1 0x10 1x5}
      - {series: 'intent_provider_up{job="w", instance="c", provider="p", model="m"}', values: 1x17}
      - {series: 'intent_provider_up{job="w", instance="a", provider="p", model="fine"}', values: 1x17}
      - {series: 'intent_provider_waiting{job="w", instance="a", provider="p", model="m"}', values: 9x17}
      - {series: 'intent_provider_waiting{job="w", instance="b", provider="p", model="m"}', values: 9x17}
      - {series: 'intent_provider_last_error{job="w", instance="a", provider="p", model="m", cause="timeout"}', values: 1x3 0x13}
      - {series: 'intent_provider_last_error{job="w", instance="a", provider="p", model="m", cause="no_credit"}', values: 0x3 1x13}
      - {series: 'intent_provider_last_error{job="other", instance="z", provider="p", model="m", cause="bad_key"}', values: 1x17}
    alert_rule_test:
      - {alertname: IntentProviderDown, eval_time: 5m}
      - alertname: IntentProviderDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, provider: p, model: m}
            exp_annotations: &down
              summary: The model p/m is down.
              description: "Requests wait in Kafka, or go to the fallback. Cause: no_credit."
              runbook: docs/runbook.md#intentproviderdown
      - {alertname: IntentProviderDown, eval_time: 12m}

  - name: with nobody waiting, an open circuit alerts only while its probes fail
    interval: 1m
    input_series:
      - {series: 'intent_provider_up{job="w", instance="a", provider="p", model="m"}', values: 0x30}
      - {series: 'intent_provider_waiting{job="w", instance="a", provider="p", model="m"}', values: 0x30}
      - {series: 'intent_provider_last_error{job="w", instance="a", provider="p", model="m", cause="no_credit"}', values: 1x30}
      - {series: 'intent_model_calls_total{job="w", instance="a", provider="p", model="m", status="no_credit"}', values: 0+12x10 120x19}
    alert_rule_test:
      - alertname: IntentProviderDown
        eval_time: 10m
        exp_alerts:
          - {exp_labels: {severity: critical, job: w, provider: p, model: m}, exp_annotations: *down}
      - {alertname: IntentProviderDown, eval_time: 20m}

  - name: a deployment is gone when its last replica is, however they were replaced before
    interval: 1m
    input_series:
      - {series: 'intent_catalog_problems{job="w", instance="a"}', values: 0x5 stale}
      - {series: 'intent_catalog_problems{job="w", instance="b"}', values: _x7 0x12 stale _x20 0x5}
      - {series: 'intent_catalog_problems{job="other", instance="z"}', values: 0x50}
    alert_rule_test:
      - {alertname: IntentWorkerGone, eval_time: 24m}
      - alertname: IntentWorkerGone
        eval_time: 26m
        exp_alerts:
          - exp_labels: {severity: critical, job: w}
            exp_annotations:
              summary: No worker of w reports.
              description: Requests stay in Kafka, and no other alert of this deployment can fire.
              runbook: docs/runbook.md#intentworkergone
      - {alertname: IntentWorkerGone, eval_time: 43m}

  - name: one replica that does not answer alerts, and another program's does not
    interval: 1m
    input_series:
      - {series: 'intent_catalog_problems{job="w", instance="a"}', values: 0x20}
      - {series: 'up{job="w", instance="a"}', values: 1x20}
      - {series: 'up{job="w", instance="b"}', values: 1x2 0x17}
      - {series: 'up{job="database", instance="z"}', values: 0x20}
    alert_rule_test:
      - {alertname: IntentReplicaDown, eval_time: 12m}
      - alertname: IntentReplicaDown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, instance: b}
            exp_annotations:
              summary: The worker at b does not answer.
              description: The other replicas have taken over its partitions, unless it still holds them.
              runbook: docs/runbook.md#intentreplicadown

  - name: a hold alerts unless it is brief, and a pause once requests have waited for an hour
    interval: 1m
    input_series:
      - {series: 'intent_held{job="w", instance="a", intent="A", version="1"}', values: 0 1x5 0x5}
      - {series: 'intent_held{job="w", instance="a", intent="B", version="1"}', values: 0x3 1 0x6}
      - {series: 'intent_waiting{job="w", instance="a", intent="A", version="1", reason="paused"}', values: 0 3x70}
      - {series: 'intent_waiting{job="w", instance="b", intent="A", version="1", reason="paused"}', values: 0 4x70}
      - {series: 'intent_waiting{job="w", instance="a", intent="B", version="1", reason="outage"}', values: 9x71}
    alert_rule_test:
      - {alertname: IntentHeld, eval_time: 2m}
      - alertname: IntentHeld
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, intent: A, version: "1"}
            exp_annotations:
              summary: The provider refuses every request of A version 1.
              description: Its requests wait. The log event intent_held has the provider's words.
              runbook: docs/runbook.md#intentheld
      - {alertname: IntentHeld, eval_time: 9m}
      - {alertname: IntentLeftPaused, eval_time: 60m}
      - alertname: IntentLeftPaused
        eval_time: 61m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, intent: A, version: "1"}
            exp_annotations:
              summary: A version 1 has been paused for an hour.
              description: 7 of its requests wait in workers, and more may wait in Kafka.
              runbook: docs/runbook.md#intentleftpaused

  - name: a backlog alerts by its oldest request on any replica, and not for a short peak
    interval: 1m
    input_series:
      - {series: 'intent_oldest_request_age_seconds{job="w", instance="a", route="stuck"}', values: 0+60x20 0x5}
      - {series: 'intent_oldest_request_age_seconds{job="w", instance="b", route="stuck"}', values: 2x26}
      - {series: 'intent_oldest_request_age_seconds{job="w", instance="a", route="peak"}', values: 0x12 900x3 0x9}
    alert_rule_test:
      - {alertname: IntentBacklogAgeing, eval_time: 15m}
      - alertname: IntentBacklogAgeing
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, route: stuck}
            exp_annotations:
              summary: The route stuck is falling behind.
              description: Its oldest request has waited 16m 0s.
              runbook: docs/runbook.md#intentbacklogageing
      - {alertname: IntentBacklogAgeing, eval_time: 22m}

  - name: a bad version alerts though a busy good one hides it, and a replica restarts
    interval: 1m
    input_series:
      - {series: 'intent_requests_total{job="w", instance="a", intent="T", version="1", outcome="success"}', values: 0+1000x30}
      - {series: 'intent_requests_total{job="w", instance="a", intent="T", version="1", outcome="timeout"}', values: 0+50x30}
      - {series: 'intent_requests_total{job="w", instance="a", intent="T", version="2", outcome="success"}', values: 0+6x30}
      - {series: 'intent_requests_total{job="w", instance="a", intent="T", version="2", outcome="timeout"}', values: 0+1x30}
      - {series: 'intent_requests_total{job="w", instance="b", intent="T", version="2", outcome="rejected"}', values: 0+1x20 1+1x9}
    alert_rule_test:
      - {alertname: IntentFailureRateHigh, eval_time: 10m}
      - alertname: IntentFailureRateHigh
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, intent: T, version: "2"}
            exp_annotations:
              summary: T version 2 fails too often.
              description: 25% of its requests failed in the last 15 minutes.
              runbook: docs/runbook.md#intentfailureratehigh

  - name: abstentions, unresolved requests, a few failures and no traffic are no failure rate
    interval: 1m
    input_series:
      - {series: 'intent_requests_total{job="w", intent="Shy", version="1", outcome="abstained"}', values: 0+50x30}
      - {series: 'intent_requests_total{job="w", outcome="unknown_intent"}', values: 0+50x30}
      - {series: 'intent_requests_total{job="w", intent="Rare", version="1", outcome="timeout"}', values: 0x16 3x13}
      - {series: 'intent_requests_total{job="w", intent="Idle", version="1", outcome="timeout"}', values: 80x30}
    alert_rule_test:
      - {alertname: IntentFailureRateHigh, eval_time: 30m}

  - name: a canary alerts when it fails more than its stable version, beyond what chance explains
    interval: 1m
    input_series:
      - {series: 'intent_info{job="w", intent="Worse", version="1", rollout="stable"}', values: 1x60}
      - {series: 'intent_requests_total{job="w", intent="Worse", version="1", outcome="success"}', values: 0+90x60}
      - {series: 'intent_requests_total{job="w", intent="Worse", version="1", outcome="rejected"}', values: 0+10x60}
      - {series: 'intent_info{job="w", intent="Worse", version="2", rollout="canary"}', values: 1x60}
      - {series: 'intent_requests_total{job="w", intent="Worse", version="2", outcome="success"}', values: 0+6x60}
      - {series: 'intent_requests_total{job="w", intent="Worse", version="2", outcome="rejected"}', values: 0+4x60}
      - {series: 'intent_info{job="w", intent="Same", version="1", rollout="stable"}', values: 1x60}
      - {series: 'intent_requests_total{job="w", intent="Same", version="1", outcome="success"}', values: 0+60x60}
      - {series: 'intent_requests_total{job="w", intent="Same", version="1", outcome="rejected"}', values: 0+40x60}
      - {series: 'intent_info{job="w", intent="Same", version="2", rollout="canary"}', values: 1x60}
      - {series: 'intent_requests_total{job="w", intent="Same", version="2", outcome="success"}', values: 0+6x60}
      - {series: 'intent_requests_total{job="w", intent="Same", version="2", outcome="rejected"}', values: 0+4x60}
      - {series: 'intent_info{job="w", intent="Few", version="1", rollout="stable"}', values: 1x60}
      - {series: 'intent_requests_total{job="w", intent="Few", version="1", outcome="success"}', values: 0+90x60}
      - {series: 'intent_requests_total{job="w", intent="Few", version="1", outcome="rejected"}', values: 0+10x60}
      - {series: 'intent_info{job="w", intent="Few", version="2", rollout="canary"}', values: 1x60}
      - {series: 'intent_requests_total{job="w", intent="Few", version="2", outcome="success"}', values: 0+0.15x60}
      - {series: 'intent_requests_total{job="w", intent="Few", version="2", outcome="rejected"}', values: 0+0.05x60}
    alert_rule_test:
      - {alertname: IntentCanaryWorse, eval_time: 3m}
      - alertname: IntentCanaryWorse
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, intent: Worse, version: "2"}
            exp_annotations:
              summary: The canary Worse version 2 does worse than the stable version.
              description: A further 30% of its requests failed in the last 30 minutes.
              runbook: docs/runbook.md#intentcanaryworse

  - name: a catalog problem alerts if it stays, once for each deployment
    interval: 1m
    input_series:
      - {series: 'intent_catalog_problems{namespace="live", job="w", instance="a"}', values: 0 2x10 0x3}
      - {series: 'intent_catalog_problems{namespace="live", job="w", instance="b"}', values: 0 2x10 0x3}
      - {series: 'intent_catalog_problems{namespace="test", job="w", instance="c"}', values: 0x3 1x3 0x7}
    alert_rule_test:
      - {alertname: IntentCatalogProblems, eval_time: 5m}
      - alertname: IntentCatalogProblems
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: live, job: w}
            exp_annotations:
              summary: An intent file or a data source does not load.
              description: "Problems: 2. The last good definitions are in use, and a restarted worker may refuse to start."
              runbook: docs/runbook.md#intentcatalogproblems
      - {alertname: IntentCatalogProblems, eval_time: 13m}

  - name: spend alerts when it jumps, summed over replicas
    interval: 5m
    input_series:
      - {series: 'intent_cost_total{job="w", instance="a"}', values: 0+1x48 58+10x11}
      - {series: 'intent_cost_total{job="w", instance="b"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: IntentSpendSpike, eval_time: 4h}
      - alertname: IntentSpendSpike
        eval_time: 5h
        exp_alerts:
          - exp_labels: {severity: warning, job: w}
            exp_annotations:
              summary: Spend is over twice that of the week's dearest hour.
              description: The last hour cost 132.00.
              runbook: docs/runbook.md#intentspendspike

  - name: a new deployment, small change and the return of a daily peak are no spike
    interval: 5m
    input_series:
      - {series: 'intent_cost_total{job="new"}', values: 0+10x324}
      - {series: 'intent_cost_total{job="small"}', values: 0x312 0.05+0.05x11}
      - {series: 'intent_cost_total{job="daily"}', values: 0+10x24 240x287 250+10x11}
    alert_rule_test:
      - {alertname: IntentSpendSpike, eval_time: 80m}
      - {alertname: IntentSpendSpike, eval_time: 135m}
      - {alertname: IntentSpendSpike, eval_time: 27h}

  - name: a specialist alerts once its audits differ beyond its bound and beyond chance
    interval: 1m
    input_series:
      - {series: 'intent_specialist_max_error{job="w", instance="a", intent="T", version="1"}', values: 0.05x1000}
      # A little above the bound for ten hours, and then far above it.
      - {series: 'intent_audit_total{job="w", instance="a", intent="T", version="1", agreed="true"}', values: 0+1.5x600 901+1x399}
      - {series: 'intent_audit_total{job="w", instance="a", intent="T", version="1", agreed="false"}', values: 0+0.1x600 61+1x399}
      # Too few to judge by.
      - {series: 'intent_specialist_max_error{job="w", instance="a", intent="Rare", version="1"}', values: 0.01x1000}
      - {series: 'intent_audit_total{job="w", instance="a", intent="Rare", version="1", agreed="true"}', values: 0x1000}
      - {series: 'intent_audit_total{job="w", instance="a", intent="Rare", version="1", agreed="false"}', values: 0x500 2x499}
    alert_rule_test:
      - {alertname: IntentSpecialistDrifting, eval_time: 10h}
      - alertname: IntentSpecialistDrifting
        eval_time: 16h30m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, intent: T, version: "1"}
            exp_annotations:
              summary: The specialist of T version 1 no longer agrees with the model.
              description: They differed on 50% of the audits of the last 6 hours, which is beyond max_error.
              runbook: docs/runbook.md#intentspecialistdrifting

  - name: a loss alerts for an hour, also one that was found before the first scrape
    interval: 1m
    input_series:
      - {series: 'intent_log_losses_total{job="w", instance="a", topic="t", cause="deleted"}', values: 0x70 1x100}
      - {series: 'intent_log_losses_total{job="w", instance="a", topic="t", cause="truncated"}', values: 0x170}
      - {series: 'intent_log_losses_total{job="w", instance="b", topic="t", cause="recreated"}', values: _x71 1x3 stale}
    alert_rule_test:
      - {alertname: IntentRecordsLost, eval_time: 70m}
      - alertname: IntentRecordsLost
        eval_time: 100m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, topic: t, cause: deleted}
            exp_annotations:
              summary: The topic t has lost records (deleted).
              description: Requests among them that had no document will get none. The log has the offsets.
              runbook: docs/runbook.md#intentrecordslost
          - exp_labels: {severity: critical, job: w, topic: t, cause: recreated}
            exp_annotations:
              summary: The topic t has lost records (recreated).
              description: Requests among them that had no document will get none. The log has the offsets.
              runbook: docs/runbook.md#intentrecordslost
      - {alertname: IntentRecordsLost, eval_time: 140m}

  - name: a route that waits for batch jobs may take two days, and its neighbour may not
    interval: 1m
    input_series:
      - {series: 'intent_oldest_request_age_seconds{job="w", instance="a", route="night"}', values: 7200x70}
      - {series: 'intent_waits_for_jobs{job="w", instance="a", route="night"}', values: 1x30 0x39}
      - {series: 'intent_oldest_request_age_seconds{job="w", instance="a", route="day"}', values: 7200x10 0x59}
      - {series: 'intent_waits_for_jobs{job="w", instance="a", route="day"}', values: 0x70}
      - {series: 'intent_oldest_request_age_seconds{job="w", instance="a", route="never"}', values: 0x14 259200x10 0x44}
      - {series: 'intent_waits_for_jobs{job="w", instance="a", route="never"}', values: 1x70}
    alert_rule_test:
      - alertname: IntentBacklogAgeing
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, route: day}
            exp_annotations:
              summary: The route day is falling behind.
              description: Its oldest request has waited 2h 0m 0s.
              runbook: docs/runbook.md#intentbacklogageing
      - alertname: IntentBacklogAgeing
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, route: never}
            exp_annotations:
              summary: The route never is falling behind.
              description: Its oldest request has waited 3d 0h 0m 0s.
              runbook: docs/runbook.md#intentbacklogageing
      - {alertname: IntentBacklogAgeing, eval_time: 45m}
      - alertname: IntentBacklogAgeing
        eval_time: 60m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, route: night}
            exp_annotations:
              summary: The route night is falling behind.
              description: Its oldest request has waited 2h 0m 0s.
              runbook: docs/runbook.md#intentbacklogageing

  - name: a budget alerts once at 80%, however many replicas report it, until its next period
    interval: 1m
    input_series:
      - {series: 'intent_budget_spent{job="w", instance="a", budget="daily"}', values: 79x9 80x9 0x5}
      - {series: 'intent_budget_left{job="w", instance="a", budget="daily"}', values: 21x9 20x9 100x5}
      - {series: 'intent_budget_spent{job="w", instance="b", budget="daily"}', values: 79x19 0x5}
      - {series: 'intent_budget_left{job="w", instance="b", budget="daily"}', values: 21x19 100x5}
      - {series: 'intent_budget_spent{job="w", instance="a", budget="tenants"}', values: 900x25}
    alert_rule_test:
      - {alertname: IntentBudgetNearlySpent, eval_time: 14m}
      - alertname: IntentBudgetNearlySpent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, budget: daily}
            exp_annotations:
              summary: The budget daily is running out.
              description: 80% of it is spent or reserved in this period.
              runbook: docs/runbook.md#intentbudgetnearlyspent
      - {alertname: IntentBudgetNearlySpent, eval_time: 20m}

  - name: a spent budget pages only while requests wait for it, and not for the store or for jobs
    interval: 1m
    input_series:
      - {series: 'intent_budget_spent{job="w", instance="a", budget="daily"}', values: 99x40}
      - {series: 'intent_budget_left{job="w", instance="a", budget="daily"}', values: 1x40}
      - {series: 'intent_budget_reserved{job="w", instance="a", budget="daily"}', values: 0x29 70x10}
      - {series: 'intent_waiting{job="w", instance="a", intent="A", version="1", reason="budget"}', values: 0x9 5x30}
      - {series: 'intent_store_up{job="w", instance="a"}', values: 1x19 0x9 1x10}
    alert_rule_test:
      - {alertname: IntentBudgetSpent, eval_time: 14m}
      - alertname: IntentBudgetSpent
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, budget: daily}
            exp_annotations:
              summary: The budget daily is spent.
              description: Requests wait for its next period.
              runbook: docs/runbook.md#intentbudgetspent
      - {alertname: IntentBudgetSpent, eval_time: 28m}
      - {alertname: IntentBudgetSpent, eval_time: 39m}

  - name: a store that one replica cannot use alerts, and its restart does not
    interval: 1m
    input_series:
      - {series: 'intent_store_up{job="w", instance="a"}', values: 0x2 1x20}
      - {series: 'intent_store_up{job="w", instance="b"}', values: 0x2 1x6 0x7 1x5}
    alert_rule_test:
      - {alertname: IntentStoreAway, eval_time: 5m}
      - alertname: IntentStoreAway
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: w}
            exp_annotations:
              summary: A worker of w cannot use the store.
              description: Calls under a budget and batch jobs wait. The log event store_unavailable has the cause.
              runbook: docs/runbook.md#intentstoreaway
      - {alertname: IntentStoreAway, eval_time: 19m}

  - name: storage that cannot be read alerts for as long as requests wait
    interval: 1m
    input_series:
      - {series: 'intent_storage_up{job="w", instance="a", storage="in"}', values: 1x2 0x30}
      - {series: 'intent_waiting{job="w", instance="a", reason="outage"}', values: 0x2 4x12 0x20}
    alert_rule_test:
      - {alertname: IntentStorageAway, eval_time: 5m}
      - alertname: IntentStorageAway
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, storage: in}
            exp_annotations:
              summary: The storage in cannot be read.
              description: Requests that point into it wait. The log event storage_away has the cause.
              runbook: docs/runbook.md#intentstorageaway
      - {alertname: IntentStorageAway, eval_time: 20m}

  - name: a lost ledger alerts for an hour, and under `each` while requests wait
    interval: 1m
    input_series:
      - {series: 'intent_budget_lost{job="w", instance="a", budget="daily"}', values: 0x9 30x30 stale}
      - {series: 'intent_budget_lost{job="w", instance="b", budget="daily"}', values: _x38 30x70}
      - {series: 'intent_budget_left{job="w", instance="b", budget="daily"}', values: _x38 70x70}
      - {series: 'intent_budget_lost{job="w", instance="b", budget="tenants"}', values: 0x19 30x90}
      - {series: 'intent_waiting{job="w", instance="b", intent="A", version="1", reason="budget"}', values: 0x19 5x75 0x14}
    alert_rule_test:
      - {alertname: IntentLedgerLost, eval_time: 9m}
      - alertname: IntentLedgerLost
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, budget: daily}
            exp_annotations:
              summary: The store has lost what the budget daily had spent.
              description: Workers have put back 30.00. Under `each`, that counts against every tenant.
              runbook: docs/runbook.md#intentledgerlost
      - alertname: IntentLedgerLost
        eval_time: 90m
        exp_alerts:
          - exp_labels: {severity: critical, job: w, budget: tenants}
            exp_annotations:
              summary: The store has lost what the budget tenants had spent.
              description: Workers have put back 30.00. Under `each`, that counts against every tenant.
              runbook: docs/runbook.md#intentledgerlost
      - {alertname: IntentLedgerLost, eval_time: 100m}

  - name: a failed batch job alerts for an hour
    interval: 1m
    input_series:
      - {series: 'intent_batch_jobs_total{job="w", instance="a", provider="p", outcome="failed"}', values: 0x9 1x70}
      - {series: 'intent_batch_jobs_total{job="w", instance="a", provider="p", outcome="collected"}', values: 0+1x80}
    alert_rule_test:
      - {alertname: IntentBatchJobsFailing, eval_time: 9m}
      - alertname: IntentBatchJobsFailing
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, provider: p}
            exp_annotations:
              summary: A batch job of p has failed.
              description: Its calls go to the fallback, or into another job. The log event batch_failed has the cause.
              runbook: docs/runbook.md#intentbatchjobsfailing
      - {alertname: IntentBatchJobsFailing, eval_time: 75m}

  - name: refused batch jobs alert if it goes on, and none gets through
    interval: 1m
    input_series:
      - {series: 'intent_batch_jobs_total{job="w", instance="a", provider="shut", outcome="refused"}', values: 0 1x14 2x14 3x14}
      - {series: 'intent_batch_jobs_total{job="w", instance="a", provider="shut", outcome="created"}', values: 7x45}
      - {series: 'intent_batch_jobs_total{job="w", instance="a", provider="once", outcome="refused"}', values: 0 1x44}
      - {series: 'intent_batch_jobs_total{job="w", instance="a", provider="busy", outcome="refused"}', values: 0+1x45}
      - {series: 'intent_batch_jobs_total{job="w", instance="b", provider="busy", outcome="created"}', values: 0+1x45}
    alert_rule_test:
      - {alertname: IntentBatchJobsRefused, eval_time: 30m}
      - alertname: IntentBatchJobsRefused
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, job: w, provider: shut}
            exp_annotations:
              summary: The provider shut takes no batch job.
              description: Requests wait. The log event batch_refused has the cause.
              runbook: docs/runbook.md#intentbatchjobsrefused
