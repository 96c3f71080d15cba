# For `promtool test rules`. Each alert fires in one test, beside a near miss that must not.
rule_files: [../../charts/everlearn/rules/everlearn.yaml]
evaluation_interval: 1m

tests:
  - name: the service goes away
    interval: 1m
    input_series:
      - {series: everlearn_database_up, values: 1x4 stale}
    alert_rule_test:
      - {eval_time: 7m, alertname: EverlearnServiceDown}
      - eval_time: 8m
        alertname: EverlearnServiceDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Prometheus can scrape no Everlearn service.
              description: >-
                No study can start, and running Jobs end when their lease does. Look at the service's pod and its log.
                If it is running, check that Prometheus may reach its metrics port.

  - name: a database that is down raises one alert, though the scheduler waits too
    interval: 1m
    input_series:
      - {series: everlearn_database_up, values: 1 0 0 1 1 0x20}
      - {series: everlearn_scheduler_tick_age_seconds, values: 1x4 60+60x20}
    alert_rule_test:
      - {eval_time: 2m, alertname: EverlearnDatabaseDown}
      - {eval_time: 20m, alertname: EverlearnSchedulerStalled}
      - {eval_time: 20m, alertname: EverlearnServiceDown}
      - eval_time: 7m
        alertname: EverlearnDatabaseDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The database does not answer the service.
              description: >-
                Runners wait for it up to their study's limits.wait_seconds, and are then interrupted. Nothing that was
                committed is lost. Look at the database's pod, its disk and its number of connections.

  - name: the scheduler stalls, once the replica that leads does too
    interval: 1m
    input_series:
      - {series: 'everlearn_database_up{pod="a"}', values: 1x30}
      - {series: 'everlearn_scheduler_tick_age_seconds{pod="a"}', values: 1x9 0+60x20}
      - {series: 'everlearn_scheduler_tick_age_seconds{pod="b"}', values: 0+60x30}
    alert_rule_test:
      - {eval_time: 15m, alertname: EverlearnSchedulerStalled}
      - eval_time: 16m
        alertname: EverlearnSchedulerStalled
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The scheduler has made no round for 6m 0s.
              description: >-
                Queued stages don't start and lost pods are not replaced. The service's log says what it waits for.
                A restarted service adopts the running Jobs.

  - name: the service's own errors count, and refusals don't
    interval: 1m
    input_series:
      - {series: 'everlearn_service_calls_total{method="Fetch", code="OK"}', values: 0+30x20}
      - {series: 'everlearn_service_calls_total{method="Fetch", code="INTERNAL"}', values: 0+10x20}
      - {series: 'everlearn_service_calls_total{method="StartStudy", code="INVALID_ARGUMENT"}', values: 0+50x20}
      - {series: 'everlearn_service_calls_total{method="StartStudy", code="UNKNOWN"}', values: 0+1x20}
      - {series: 'everlearn_service_calls_total{method="Maintain", code="UNKNOWN"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 4m, alertname: EverlearnServiceErrors}
      - eval_time: 15m
        alertname: EverlearnServiceErrors
        exp_alerts:
          - exp_labels: {severity: warning, method: Fetch}
            exp_annotations:
              summary: 25% of the calls to Fetch fail inside the service.
              description: Refusals of bad input are not counted, so this is the service's fault. Its log has the cause.

  - name: a queue behind the team's own running stages is not stuck
    interval: 1m
    input_series:
      - {series: 'everlearn_oldest_queued_stage_seconds{team="busy"}', values: 0+60x30}
      - {series: 'everlearn_stages{team="busy", status="running"}', values: 4x30}
      - {series: 'everlearn_oldest_queued_stage_seconds{team="stuck"}', values: 0+60x30}
      - {series: 'everlearn_stages{team="stuck", status="running"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 20m, alertname: EverlearnQueueStuck}
      - eval_time: 21m
        alertname: EverlearnQueueStuck
        exp_alerts:
          - exp_labels: {severity: warning, team: stuck}
            exp_annotations:
              summary: Team stuck has had a stage queued for 21m 0s, and none runs.
              description: >-
                The cluster may have no room for its pods, or no node that fits their profile. The live study dashboard
                says what each stage waits for.

  - name: an evaluation with all its stages held waits for Airflow
    interval: 1m
    input_series:
      - {series: 'everlearn_evaluations{team="held", status="running"}', values: 1x20}
      - {series: 'everlearn_stages{team="held", status="held"}', values: 4x20}
      - {series: 'everlearn_stages{team="held", status="running"}', values: 0x20}
      - {series: 'everlearn_evaluations{team="queued", status="running"}', values: 1x20}
      - {series: 'everlearn_stages{team="queued", status="queued"}', values: 1x20}
      - {series: 'everlearn_stages{team="queued", status="running"}', values: 0x20}
      - {series: 'everlearn_evaluations{team="idle", status="running"}', values: 0x20}
      - {series: 'everlearn_stages{team="idle", status="running"}', values: 0x20}
    alert_rule_test:
      - {eval_time: 14m, alertname: EverlearnWaitingForAirflow}
      - eval_time: 15m
        alertname: EverlearnWaitingForAirflow
        exp_alerts:
          - exp_labels: {severity: warning, team: held}
            exp_annotations:
              summary: Team held has evaluations under way, and Airflow starts none of their stages.
              description: >-
                Check that Airflow is up, that the DAG `evaluate` is loaded and not paused, and that its run has not failed.

  - name: failures are counted once for two replicas, and a refused study is none
    interval: 1m
    input_series:
      - {series: 'everlearn_stages{pod="a", team="red", status="failed"}', values: 0 2}
      - {series: 'everlearn_stages{pod="b", team="red", status="failed"}', values: 0 2}
      - {series: 'everlearn_evaluations{pod="a", team="red", status="refused"}', values: 0 0}
      - {series: 'everlearn_evaluations{pod="a", team="red", status="interrupted"}', values: 0 1}
      - {series: 'everlearn_stages{pod="a", team="blue", status="failed"}', values: 1 1}
      - {series: 'everlearn_evaluations{pod="a", team="blue", status="refused"}', values: 1 1}
      - {series: 'everlearn_lifetimes{pod="a", team="red", status="failed"}', values: 0 3}
      - {series: 'everlearn_lifetimes{pod="b", team="red", status="failed"}', values: 0 3}
      - {series: 'everlearn_lifetimes{pod="a", team="blue", status="finished"}', values: 9 9}
    alert_rule_test:
      - {eval_time: 0m, alertname: EverlearnStagesFailed}
      - {eval_time: 0m, alertname: EverlearnLifetimesFailed}
      - {eval_time: 0m, alertname: EverlearnEvaluationsInterrupted}
      - eval_time: 1m
        alertname: EverlearnEvaluationsInterrupted
        exp_alerts:
          - exp_labels: {severity: warning, team: red}
            exp_annotations:
              summary: "Evaluations of team red that were interrupted in the last hour: 1."
              description: >-
                Its plan could not be made, or Airflow did not start its next stage. The live study dashboard says which.
      - eval_time: 1m
        alertname: EverlearnStagesFailed
        exp_alerts:
          - exp_labels: {severity: info, team: red}
            exp_annotations:
              summary: "Failed stages in the recent evaluations of team red: 2."
              description: >-
                The live study dashboard gives each one's cause. Starting the study again plays only what is missing.
      - eval_time: 1m
        alertname: EverlearnLifetimesFailed
        exp_alerts:
          - exp_labels: {severity: info, team: red}
            exp_annotations:
              summary: "Failed lifetimes in the recent evaluations of team red: 3."
              description: >-
                An agent or a world raised, hung or ran out of memory. The live study dashboard gives the cause, and
                the study's results have the agent's last log lines.

  - name: interruptions add up over faults, but not over replicas
    interval: 1m
    input_series:
      - {series: 'everlearn_lost_attempts{pod="a", team="red", status="interrupted", fault="none"}', values: 64x9}
      - {series: 'everlearn_lost_attempts{pod="a", team="red", status="interrupted", fault="platform"}', values: 64x9}
      - {series: 'everlearn_lost_attempts{pod="a", team="blue", status="interrupted", fault="none"}', values: 64x9}
      - {series: 'everlearn_lost_attempts{pod="b", team="blue", status="interrupted", fault="none"}', values: 64x9}
      - {series: 'everlearn_lost_attempts{pod="a", team="blue", status="failed", fault="agent"}', values: 200x9}
    alert_rule_test:
      - {eval_time: 4m, alertname: EverlearnFrequentRetries}
      - eval_time: 5m
        alertname: EverlearnFrequentRetries
        exp_alerts:
          - exp_labels: {severity: warning, team: red}
            exp_annotations:
              summary: Team red lost 128 attempts to interruptions in the last hour.
              description: >-
                They are played again, so results are not changed, but time is wasted. Look for evicted pods, nodes
                that restart, and agents that raise TemporaryError.

  - name: each trouble of a runner raises its own alert and no other
    interval: 1m
    input_series:
      - {series: 'everlearn_runner_steps_total{team="t", study="well", agent="a"}', values: 0+9x30}
      - {series: 'everlearn_runner_store_waiting{team="t", study="well", agent="a"}', values: 0x30}
      - {series: 'everlearn_runner_write_lag_seconds{team="t", study="well", agent="a"}', values: 1x30}
      - {series: 'everlearn_runner_steps_total{team="t", study="waits", agent="a"}', values: 9x30}
      - {series: 'everlearn_runner_store_waiting{team="t", study="waits", agent="a"}', values: 1x30}
      - {series: 'everlearn_runner_write_lag_seconds{team="t", study="waits", agent="a"}', values: 0+60x30}
      - {series: 'everlearn_runner_steps_total{team="t", study="lags", agent="a"}', values: 0+9x30}
      - {series: 'everlearn_runner_store_waiting{team="t", study="lags", agent="a"}', values: 0x30}
      - {series: 'everlearn_runner_write_lag_seconds{team="t", study="lags", agent="a"}', values: 45x30}
      - {series: 'everlearn_runner_steps_total{team="t", study="hangs", agent="a"}', values: 9x30}
      - {series: 'everlearn_runner_store_waiting{team="t", study="hangs", agent="a"}', values: 0x30}
      - {series: 'everlearn_runner_write_lag_seconds{team="t", study="hangs", agent="a"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 1m, alertname: EverlearnRunnerWaitsForStore}
      - {eval_time: 4m, alertname: EverlearnWriteLag}
      - {eval_time: 15m, alertname: EverlearnRunnerStalled}
      - eval_time: 25m
        alertname: EverlearnRunnerWaitsForStore
        exp_alerts:
          - exp_labels: {severity: warning, team: t, study: waits}
            exp_annotations:
              summary: A runner of waits (team t) is waiting for the database.
              description: >-
                If the service can reach the database, check the runners' network policy and the URL in their Secret.
      - eval_time: 25m
        alertname: EverlearnWriteLag
        exp_alerts:
          - exp_labels: {severity: warning, team: t, study: lags}
            exp_annotations:
              summary: Rows of lags (team t) reach the store 45s late.
              description: >-
                The database is slow to take rows, which holds up the study. `record: summary` in the study writes far fewer.
      - eval_time: 25m
        alertname: EverlearnRunnerStalled
        exp_alerts:
          - exp_labels: {severity: warning, team: t, study: hangs, agent: a}
            exp_annotations:
              summary: Agent a of hangs (team t) has stopped taking steps.
              description: >-
                Its runner is alive and has played no step for over 15 minutes. The agent's pod may be waiting for room, or
                the agent for a service of its own. The live study dashboard says what the stage waits for.
