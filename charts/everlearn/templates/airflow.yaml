{{- define "everlearn.airflowVariables" -}}
{{- $credentials := include "everlearn.credentials" . }}
{{- $tls := .Values.service.tls }}
{{- if .Values.database.enabled -}}
{{ include "everlearn.secretVariable" (list "DATABASE_PASSWORD" $credentials "database-airflow") }}
- name: AIRFLOW__DATABASE__SQL_ALCHEMY_CONN
  value: postgresql+psycopg2://airflow:$(DATABASE_PASSWORD)@{{ include "everlearn.host" (list . "database") }}:5432/airflow
{{- else -}}
{{ include "everlearn.secretVariable" (list "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN" .Values.database.external.secret "airflow-url") }}
{{- end }}
{{- range $variable, $key := dict "AIRFLOW__CORE__FERNET_KEY" "airflow-fernet" "AIRFLOW__API_AUTH__JWT_SECRET" "airflow-jwt" "AIRFLOW__API__SECRET_KEY" "airflow-session" "EVERLEARN_TOKEN" "airflow-token" }}
{{ include "everlearn.secretVariable" (list $variable $credentials $key) }}
{{- end }}
{{- /* A worker may idle for its heartbeat interval after a task defers, and a task that wakes meanwhile is failed. */}}
{{- $variables := dict
  "AIRFLOW_HOME" "/tmp/airflow"
  "AIRFLOW__API__WORKERS" 1
  "AIRFLOW__CORE__EXECUTION_API_SERVER_URL" "http://localhost:8080/execution/"
  "AIRFLOW__CORE__EXECUTOR" "LocalExecutor"
  "AIRFLOW__CORE__HOSTNAME_CALLABLE" "socket.gethostname"
  "AIRFLOW__CORE__PARALLELISM" .Values.airflow.parallelism
  "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE" "/tmp/passwords.json"
  "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS" "admin:admin,member:user,everlearn:user"
  "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL" 600
  "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES" 1
  "AIRFLOW__DAG_PROCESSOR__PRINT_STATS_INTERVAL" 0
  "AIRFLOW__LOGGING__BASE_LOG_FOLDER" "/var/log/airflow"
  "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT" 30
  "AIRFLOW__WORKERS__MIN_HEARTBEAT_INTERVAL" 1
  "EVERLEARN_SERVER" (print (include "everlearn.host" (list . "service")) ":7550") }}
{{- if or (not $tls.existingSecret) $tls.caKey }}{{ $_ := set $variables "EVERLEARN_CA" "/etc/everlearn/tls/ca.crt" }}{{ end }}
{{- with $tls.serverName }}{{ $_ := set $variables "EVERLEARN_SERVER_NAME" . }}{{ end }}
{{- $teams := list }}
{{- range $team, $settings := .Values.config.teams }}
  {{- if dig "airflow" true $settings }}{{ $teams = append $teams $team }}{{ end }}
{{- end }}
{{- with $teams }}{{ $_ := set $variables "EVERLEARN_TEAMS" (join "," .) }}{{ end }}
{{- include "everlearn.variables" (mergeOverwrite $variables .Values.airflow.env) }}
{{- end -}}

{{- if .Values.airflow.enabled }}
{{- $values := .Values.airflow }}
{{- $tls := .Values.service.tls }}
{{- $caKey := ternary "ca.crt" $tls.caKey (empty $tls.existingSecret) }}
{{- $variables := include "everlearn.airflowVariables" . }}
apiVersion: v1
kind: ConfigMap
{{ include "everlearn.metadata" (dict "root" . "component" "airflow") }}
data: {{- (.Files.Glob "files/airflow_*").AsConfig | nindent 2 }}
---
{{ include "everlearn.service" (list . "airflow" "http" 8080 $values) }}
---
{{ include "everlearn.claim" (list . "airflow" $values.storage) }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "everlearn.metadata" (dict "root" . "component" "airflow") }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "everlearn.selector" (list . "airflow") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "everlearn.selector" (list . "airflow") | nindent 8 }}
      annotations:
        kubectl.kubernetes.io/default-container: scheduler
        {{ include "everlearn.credentialsChecksum" (list . "database-airflow" "airflow-admin" "airflow-member" "airflow-everlearn" "airflow-token" "airflow-fernet" "airflow-jwt" "airflow-session") }}
    # One pod, so that the API server reads tasks' logs from the folder where they are written.
    spec:
      {{- include "everlearn.pod" (dict "root" . "user" 65532) | nindent 6 }}
      initContainers:
        - name: migrate
          {{- include "everlearn.container" (list . .Values.images.airflow $values.resources.apiServer) | nindent 10 }}
          # Airflow opens its file of passwords for writing, so that can't be a mounted Secret.
          command:
            - sh
            - -ec
            - |
              printf '{"admin": "%s", "member": "%s", "everlearn": "%s"}' \
                "$ADMIN_PASSWORD" "$MEMBER_PASSWORD" "$EVERLEARN_PASSWORD" >/tmp/passwords.json
              airflow db check --retry 300 --retry-delay 2
              airflow db migrate
          env:
            {{- $variables | nindent 12 }}
            {{- range list "admin" "member" "everlearn" }}
            {{- include "everlearn.secretVariable" (list (print (upper .) "_PASSWORD") (include "everlearn.credentials" $) (print "airflow-" .)) | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: logs, mountPath: /var/log/airflow}
            - {name: tmp, mountPath: /tmp}
      containers:
        {{- range $part := list "api-server" "scheduler" "dag-processor" "triggerer" }}
        - name: {{ $part }}
          {{- include "everlearn.container" (list $ $.Values.images.airflow (get $values.resources (camelcase $part | untitle))) | nindent 10 }}
          command: [airflow, {{ $part }}{{ if has $part (list "scheduler" "triggerer") }}, --skip-serve-logs{{ end }}]
          env: {{- $variables | nindent 12 }}
          {{- if eq $part "api-server" }}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /api/v2/version, port: http}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /api/v2/version, port: http}
            periodSeconds: 30
            timeoutSeconds: 20
            failureThreshold: 5
          {{- else }}
          livenessProbe:
            exec: {command: [python, -S, /etc/everlearn/probes/airflow_alive.py, {{ snakecase $part }}]}
            initialDelaySeconds: 120
            periodSeconds: 60
            timeoutSeconds: 30
            failureThreshold: 5
          {{- end }}
          volumeMounts:
            {{- if $caKey }}
            - {name: tls, mountPath: /etc/everlearn/tls}
            {{- end }}
            - {name: probes, mountPath: /etc/everlearn/probes}
            - {name: logs, mountPath: /var/log/airflow}
            - {name: tmp, mountPath: /tmp}
        {{- end }}
      volumes:
        {{- if $caKey }}
        - name: tls
          secret:
            secretName: {{ include "everlearn.tlsSecret" . | quote }}
            items: [{key: {{ quote $caKey }}, path: ca.crt}]
        {{- end }}
        - {name: probes, configMap: {name: {{ include "everlearn.name" . }}-airflow}}
        - name: logs
          {{ include "everlearn.claimed" (list . "airflow" $values.storage) }}
        - {name: tmp, emptyDir: {}}
{{- end }}
