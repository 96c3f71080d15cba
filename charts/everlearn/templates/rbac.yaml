{{- /* Takes `root`, `component`, `namespace` and `rules`, and grants those to the component's account. */ -}}
{{- define "everlearn.grant" }}
{{- $account := print (include "everlearn.name" .root) "-" .component }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "everlearn.metadata" . }}
rules: {{- toYaml .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "everlearn.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $account }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}

{{- define "everlearn.rights" }}
jobs:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, list, patch, delete]}
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
runners:
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, patch]}
agents:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [create]}
discovery:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
{{- end }}

{{- $rights := include "everlearn.rights" . | fromYaml }}
{{- $runners := include "everlearn.runnersNamespace" . }}
apiVersion: v1
kind: ServiceAccount
{{ include "everlearn.metadata" (dict "root" . "component" "service") }}
{{- include "everlearn.grant" (dict "root" . "component" "service" "namespace" $runners "rules" (concat $rights.jobs $rights.runners)) }}
{{- include "everlearn.grant" (dict "root" . "component" "service" "namespace" (include "everlearn.agentsNamespace" .) "rules" (concat $rights.jobs $rights.agents)) }}

{{- if .Values.prometheus.enabled }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "everlearn.metadata" (dict "root" . "component" "prometheus") }}
{{- range list .Release.Namespace $runners }}
{{- include "everlearn.grant" (dict "root" $ "component" "prometheus" "namespace" . "rules" $rights.discovery) }}
{{- end }}
{{- end }}
