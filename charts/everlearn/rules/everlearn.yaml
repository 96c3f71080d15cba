# Everlearn's alerts. They name no job or namespace, so they work under any scrape configuration.
# Each replica of the service gives the store's counts, which is why those are taken with `max`.
groups:
  - name: everlearn-service
    rules:
      - alert: EverlearnServiceDown
        expr: absent(everlearn_database_up)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: Prometheus can scrape no Everlearn service.
          description: >-
            No study can start, and running Jobs end when their lease does. Look at the service's pod and its log.
            If it is running, check that Prometheus may reach its metrics port.

      - alert: EverlearnDatabaseDown
        expr: max(everlearn_database_up) == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The database does not answer the service.
          description: >-
            Runners wait for it up to their study's limits.wait_seconds, and are then interrupted. Nothing that was
            committed is lost. Look at the database's pod, its disk and its number of connections.

      - alert: EverlearnSchedulerStalled
        expr: min(everlearn_scheduler_tick_age_seconds) > 120 and on () max(everlearn_database_up) == 1
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: The scheduler has made no round for {{ $value | humanizeDuration }}.
          description: >-
            Queued stages don't start and lost pods are not replaced. The service's log says what it waits for.
            A restarted service adopts the running Jobs.

      - alert: EverlearnServiceErrors
        expr: |
          sum by (method) (rate(everlearn_service_calls_total{code=~"UNKNOWN|INTERNAL"}[10m]))
            / sum by (method) (rate(everlearn_service_calls_total[10m])) > 0.05
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.method }} fail inside the service."
          description: Refusals of bad input are not counted, so this is the service's fault. Its log has the cause.

  - name: everlearn-studies
    rules:
      - alert: EverlearnQueueStuck
        expr: |
          max by (team) (everlearn_oldest_queued_stage_seconds) > 900
            and max by (team) (everlearn_stages{status="running"}) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Team {{ $labels.team }} has had a stage queued for {{ $value | humanizeDuration }}, and none runs.
          description: >-
            The cluster may have no room for its pods, or no node that fits their profile. The live study dashboard
            says what each stage waits for.

      - alert: EverlearnWaitingForAirflow
        expr: |
          max by (team) (everlearn_evaluations{status="running"}) > 0
            and max by (team) (everlearn_stages{status=~"queued|running"}) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Team {{ $labels.team }} has evaluations under way, and Airflow starts none of their stages.
          description: >-
            Check that Airflow is up, that the DAG `evaluate` is loaded and not paused, and that its run has not failed.

      - alert: EverlearnEvaluationsInterrupted
        expr: max by (team) (everlearn_evaluations{status="interrupted"}) > 0
        labels:
          severity: warning
        annotations:
          summary: "Evaluations of team {{ $labels.team }} that were interrupted in the last hour: {{ $value }}."
          description: >-
            Its plan could not be made, or Airflow did not start its next stage. The live study dashboard says which.

      - alert: EverlearnStagesFailed
        # A study that is refused fails one stage, and its author has been told why.
        expr: |
          max by (team) (everlearn_stages{status="failed"})
            - max by (team) (everlearn_evaluations{status="refused"}) > 0
        labels:
          severity: info
        annotations:
          summary: "Failed stages in the recent evaluations of team {{ $labels.team }}: {{ $value }}."
          description: >-
            The live study dashboard gives each one's cause. Starting the study again plays only what is missing.

      - alert: EverlearnLifetimesFailed
        expr: max by (team) (everlearn_lifetimes{status="failed"}) > 0
        labels:
          severity: info
        annotations:
          summary: "Failed lifetimes in the recent evaluations of team {{ $labels.team }}: {{ $value }}."
          description: >-
            An agent or a world raised, hung or ran out of memory. The live study dashboard gives the cause, and
            the study's results have the agent's last log lines.

      - alert: EverlearnFrequentRetries
        # A lost pod takes an attempt with it for each of its lanes, which are 32 by default.
        expr: sum by (team) (max by (team, fault) (everlearn_lost_attempts{status="interrupted"})) > 100
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Team {{ $labels.team }} lost {{ $value }} attempts to interruptions in the last hour.
          description: >-
            They are played again, so results are not changed, but time is wasted. Look for evicted pods, nodes
            that restart, and agents that raise TemporaryError.

  - name: everlearn-runners
    rules:
      - alert: EverlearnRunnerWaitsForStore
        expr: max by (team, study) (everlearn_runner_store_waiting) == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: A runner of {{ $labels.study }} (team {{ $labels.team }}) is waiting for the database.
          description: >-
            If the service can reach the database, check the runners' network policy and the URL in their Secret.

      - alert: EverlearnWriteLag
        expr: |
          max by (team, study) (everlearn_runner_write_lag_seconds unless everlearn_runner_store_waiting == 1) > 30
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Rows of {{ $labels.study }} (team {{ $labels.team }}) reach the store {{ $value | humanizeDuration }} late.
          description: >-
            The database is slow to take rows, which holds up the study. `record: summary` in the study writes far fewer.

      - alert: EverlearnRunnerStalled
        expr: |
          count by (team, study, agent) (
            rate(everlearn_runner_steps_total[5m]) == 0 and everlearn_runner_store_waiting == 0
          )
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Agent {{ $labels.agent }} of {{ $labels.study }} (team {{ $labels.team }}) has stopped taking steps.
          description: >-
            Its runner is alive and has played no step for over 15 minutes. The agent's pod may be waiting for room, or
            the agent for a service of its own. The live study dashboard says what the stage waits for.
