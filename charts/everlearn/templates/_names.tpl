{{- define "everlearn.name" -}}
{{- /* Short enough for the longest suffix, and for the label that a StatefulSet derives from its name. */ -}}
{{- ternary .Release.Name (print .Release.Name "-everlearn") (contains "everlearn" .Release.Name) | trunc 40 | trimSuffix "-" -}}
{{- end -}}

{{- define "everlearn.runnersNamespace" -}}
{{- .Values.namespaces.runners.name | default (print .Release.Namespace "-runners") -}}
{{- end -}}

{{- define "everlearn.agentsNamespace" -}}
{{- .Values.namespaces.agents.name | default (print .Release.Namespace "-agents") -}}
{{- end -}}

{{- define "everlearn.credentials" -}}
{{- include "everlearn.name" . }}-credentials
{{- end -}}

{{- define "everlearn.tlsSecret" -}}
{{- .Values.service.tls.existingSecret | default (print (include "everlearn.name" .) "-tls") -}}
{{- end -}}

{{- /* Takes the root and a component. */ -}}
{{- define "everlearn.host" -}}
{{- include "everlearn.name" (first .) }}-{{ last . }}.{{ (first .).Release.Namespace }}.svc
{{- end -}}

{{- /* Takes the root and a component. */ -}}
{{- define "everlearn.selector" -}}
app.kubernetes.io/name: everlearn
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- /* Takes `root` and `component`, and may take `name`, `namespace`, `labels` and `annotations`. */ -}}
{{- define "everlearn.metadata" -}}
metadata:
  name: {{ .name | default (print (include "everlearn.name" .root) "-" .component) | quote }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  labels:
    {{- include "everlearn.selector" (list .root .component) | nindent 4 }}
    app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
    {{- with .labels }}{{ toYaml . | nindent 4 }}{{ end }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end -}}
