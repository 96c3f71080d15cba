{{- if .Values.database.enabled }}
{{- $values := .Values.database }}
{{- $name := print (include "everlearn.name" .) "-database" }}
{{- $credentials := include "everlearn.credentials" . }}
apiVersion: v1
kind: ConfigMap
{{ include "everlearn.metadata" (dict "root" . "component" "database") }}
data: {{- (.Files.Glob "files/roles.sql").AsConfig | nindent 2 }}
---
{{ include "everlearn.service" (list . "database" "postgres" 5432 dict) }}
---
apiVersion: apps/v1
kind: StatefulSet
{{ include "everlearn.metadata" (dict "root" . "component" "database") }}
spec:
  serviceName: {{ $name }}
  replicas: 1
  selector:
    matchLabels: {{- include "everlearn.selector" (list . "database") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "everlearn.selector" (list . "database") | nindent 8 }}
      annotations:
        checksum/config: {{ .Files.Get "files/roles.sql" | sha256sum }}
        {{ include "everlearn.credentialsChecksum" (list . "database-superuser" "database-everlearn" "database-airflow" "database-reader") }}
    spec:
      {{- include "everlearn.pod" (dict "root" . "user" 70) | nindent 6 }}
      terminationGracePeriodSeconds: 120
      containers:
        - name: database
          {{- include "everlearn.container" (list . $values.image $values.resources) | nindent 10 }}
          args:
            - postgres
            {{- range $key, $value := $values.parameters }}
            - {{ printf "--%s=%s" $key (include "everlearn.text" $value) | quote }}
            {{- end }}
          env:
            # A folder inside the volume, since PostgreSQL must own it.
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - {name: TIMESCALEDB_TELEMETRY, value: "off"}
            - {name: READER_TIMEOUT, value: {{ quote $values.readerTimeout }}}
            {{- range $variable, $key := dict "POSTGRES" "superuser" "EVERLEARN" "everlearn" "AIRFLOW" "airflow" "READER" "reader" }}
            {{- include "everlearn.secretVariable" (list (print $variable "_PASSWORD") $credentials (print "database-" $key)) | nindent 12 }}
            {{- end }}
          ports:
            - {name: postgres, containerPort: 5432}
          # The image's own init scripts run only on an empty volume. This also applies a changed password, and holds
          # clients back until their roles exist. While the image initialises the volume, nothing listens on TCP.
          startupProbe:
            exec:
              command:
                - sh
                - -c
                - pg_isready -h 127.0.0.1 -U postgres && psql -Xq -U postgres -v ON_ERROR_STOP=1 -f /etc/everlearn/roles.sql
            periodSeconds: 2
            timeoutSeconds: 60
            failureThreshold: 900
          readinessProbe:
            exec: {command: [pg_isready, -h, 127.0.0.1, -U, postgres]}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # On SIGTERM, PostgreSQL would wait for every client to leave.
            preStop: {exec: {command: [pg_ctl, stop, --mode, fast]}}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: roles, mountPath: /etc/everlearn}
            - {name: socket, mountPath: /var/run/postgresql}
            - {name: shared-memory, mountPath: /dev/shm}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: roles, configMap: {name: {{ $name }}}}
        - {name: socket, emptyDir: {}}
        - {name: shared-memory, emptyDir: {medium: Memory}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec: {{- include "everlearn.claimSpec" $values.storage | nindent 8 }}
{{- end }}
