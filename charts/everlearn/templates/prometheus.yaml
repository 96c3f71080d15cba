{{- define "everlearn.prometheusFiles" -}}
prometheus.yml: |
  global:
    scrape_interval: {{ .Values.prometheus.scrapeInterval }}
    evaluation_interval: 15s
  rule_files: [/etc/prometheus/*.yaml]
  {{- with .Values.prometheus.alertmanagers }}
  alerting:
    alertmanagers:
      - static_configs: [{targets: {{ toJson . }}}]
  {{- end }}
  scrape_configs:
    {{- range $component, $namespace := dict "service" .Release.Namespace "runner" (include "everlearn.runnersNamespace" .) }}
    - job_name: everlearn-{{ $component }}
      kubernetes_sd_configs:
        - role: pod
          namespaces: {names: [{{ quote $namespace }}]}
          selectors:
            - role: pod
              label: app.kubernetes.io/name=everlearn,app.kubernetes.io/component={{ $component }}
              field: status.phase=Running
      relabel_configs:
        - {action: keep, source_labels: [__meta_kubernetes_pod_container_port_name], regex: metrics}
        - {source_labels: [__meta_kubernetes_namespace], target_label: namespace}
        - {source_labels: [__meta_kubernetes_pod_name], target_label: pod}
    {{- end }}
{{ with .Files.Glob "rules/*.yaml" }}{{ .AsConfig }}{{ end }}
{{- end -}}

{{- $values := .Values.prometheus }}
{{- if $values.enabled }}
{{- $name := print (include "everlearn.name" .) "-prometheus" }}
apiVersion: v1
kind: ConfigMap
{{ include "everlearn.metadata" (dict "root" . "component" "prometheus") }}
data: {{- include "everlearn.prometheusFiles" . | nindent 2 }}
---
{{ include "everlearn.service" (list . "prometheus" "http" 9090 dict) }}
---
{{ include "everlearn.claim" (list . "prometheus" $values.storage) }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "everlearn.metadata" (dict "root" . "component" "prometheus") }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- include "everlearn.selector" (list . "prometheus") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "everlearn.selector" (list . "prometheus") | nindent 8 }}
      annotations:
        checksum/config: {{ include "everlearn.prometheusFiles" . | sha256sum }}
    spec:
      {{- include "everlearn.pod" (dict "root" . "user" 65534 "account" $name) | nindent 6 }}
      containers:
        - name: prometheus
          {{- include "everlearn.container" (list . $values.image $values.resources) | nindent 10 }}
          args:
            - --config.file=/etc/prometheus/prometheus.yml
            - --storage.tsdb.path=/prometheus
            - --storage.tsdb.retention.time={{ $values.retention }}
          ports:
            - {name: http, containerPort: 9090}
          startupProbe:
            httpGet: {path: /-/ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /-/healthy, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          volumeMounts:
            - {name: config, mountPath: /etc/prometheus}
            - {name: data, mountPath: /prometheus}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - name: data
          {{ include "everlearn.claimed" (list . "prometheus" $values.storage) }}
{{- end }}

{{- if $values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "everlearn.metadata" (dict "root" . "component" "metrics" "labels" $values.podMonitor.labels) }}
spec:
  namespaceSelector:
    matchNames: {{ list .Release.Namespace (include "everlearn.runnersNamespace" .) | toJson }}
  selector:
    matchLabels: {app.kubernetes.io/name: everlearn}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [service, runner]}
  podMetricsEndpoints:
    - port: metrics
      interval: {{ $values.scrapeInterval }}
      relabelings:
        # The same jobs as the bundled Prometheus has.
        - {sourceLabels: [__meta_kubernetes_pod_label_app_kubernetes_io_component], targetLabel: job, replacement: everlearn-$1}
{{- end }}

{{- if $values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "everlearn.metadata" (dict "root" . "component" "alerts" "labels" $values.prometheusRule.labels) }}
spec: {{- .Files.Get "rules/everlearn.yaml" | nindent 2 }}
{{- end }}
