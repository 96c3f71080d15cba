{{- define "everlearn.grafanaFiles" -}}
{{- $external := .Values.database.external }}
{{- $store := dict "url" (printf "%s:%v" $external.host $external.port) "name" $external.name "ssl" $external.sslMode }}
{{- if .Values.database.enabled }}
  {{- $store = dict "url" (print (include "everlearn.host" (list . "database")) ":5432") "name" "everlearn" "ssl" "disable" }}
{{- end }}
{{- $prometheus := ternary (printf "http://%s:9090" (include "everlearn.host" (list . "prometheus"))) .Values.prometheus.external.url .Values.prometheus.enabled -}}
datasources.yaml: |
  apiVersion: 1
  datasources:
    - name: Everlearn results
      uid: everlearn-results
      type: grafana-postgresql-datasource
      access: proxy
      isDefault: true
      url: {{ quote $store.url }}
      user: {{ include "everlearn.readerRole" . | quote }}
      jsonData:
        database: {{ quote $store.name }}
        sslmode: {{ $store.ssl }}
        postgresVersion: 1500
        maxOpenConns: 10
      secureJsonData:
        password: $READER_PASSWORD
    {{- with $prometheus }}
    - name: Everlearn metrics
      uid: everlearn-metrics
      type: prometheus
      access: proxy
      url: {{ quote . }}
      jsonData:
        timeInterval: {{ $.Values.prometheus.scrapeInterval }}
    {{- end }}
dashboards.yaml: |
  apiVersion: 1
  providers:
    - name: everlearn
      folder: Everlearn
      type: file
      options: {path: /etc/everlearn/dashboards}
{{- end -}}

{{- $values := .Values.grafana }}
{{- $name := include "everlearn.name" . }}
{{- if or $values.enabled $values.sidecar.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "everlearn.metadata" (dict "root" . "component" "dashboards" "labels" (ternary $values.sidecar.labels dict $values.sidecar.enabled)) }}
data:
  {{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
  {{- /* A sidecar puts every chart's dashboards in one folder. */}}
  everlearn-{{ base $path | trimPrefix "everlearn-" }}: {{ $.Files.Get $path | fromJson | toJson | quote }}
  {{- end }}
{{- end }}

{{- if $values.enabled }}
{{- $credentials := include "everlearn.credentials" . }}
---
apiVersion: v1
kind: ConfigMap
{{ include "everlearn.metadata" (dict "root" . "component" "grafana") }}
data: {{- include "everlearn.grafanaFiles" . | nindent 2 }}
---
{{ include "everlearn.service" (list . "grafana" "http" 3000 $values) }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "everlearn.metadata" (dict "root" . "component" "grafana") }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "everlearn.selector" (list . "grafana") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "everlearn.selector" (list . "grafana") | nindent 8 }}
      annotations:
        checksum/config: {{ include "everlearn.grafanaFiles" . | sha256sum }}
        {{ include "everlearn.credentialsChecksum" (list . "grafana-admin" "database-reader") }}
    spec:
      {{- include "everlearn.pod" (dict "root" . "user" 472) | nindent 6 }}
      containers:
        - name: grafana
          {{- include "everlearn.container" (list . $values.image $values.resources) | nindent 10 }}
          env:
            {{- include "everlearn.secretVariable" (list "GF_SECURITY_ADMIN_PASSWORD" $credentials "grafana-admin") | nindent 12 }}
            {{- $password := ternary (list $credentials "database-reader") (list .Values.database.external.secret "reader-password") .Values.database.enabled }}
            {{- include "everlearn.secretVariable" (prepend $password "READER_PASSWORD") | nindent 12 }}
            {{- $offline := dict "GF_ANALYTICS_REPORTING_ENABLED" "false" "GF_ANALYTICS_CHECK_FOR_UPDATES" "false" "GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES" "false" "GF_PLUGINS_PREINSTALL_DISABLED" "true" }}
            {{- include "everlearn.variables" (mergeOverwrite $offline $values.env) | trim | nindent 12 }}
          ports:
            - {name: http, containerPort: 3000}
          startupProbe:
            httpGet: {path: /api/health, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /api/health, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts:
            - {name: datasources, mountPath: /etc/grafana/provisioning/datasources}
            - {name: providers, mountPath: /etc/grafana/provisioning/dashboards}
            - {name: dashboards, mountPath: /etc/everlearn/dashboards}
            - {name: data, mountPath: /var/lib/grafana}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: datasources
          configMap: {name: {{ $name }}-grafana, items: [{key: datasources.yaml, path: everlearn.yaml}]}
        - name: providers
          configMap: {name: {{ $name }}-grafana, items: [{key: dashboards.yaml, path: everlearn.yaml}]}
        - {name: dashboards, configMap: {name: {{ $name }}-dashboards}}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
{{- end }}
