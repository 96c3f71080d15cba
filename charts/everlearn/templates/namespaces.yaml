{{- $names := dict "runners" (include "everlearn.runnersNamespace" .) "agents" (include "everlearn.agentsNamespace" .) }}
{{- if ne 3 (list .Release.Namespace $names.runners $names.agents | uniq | len) }}
{{- fail "namespaces: the release, the runners and the agents need a namespace each, or agents' pods would sit beside the store's credentials" }}
{{- end }}
{{- range $component, $name := $names }}
{{- if $.Values.namespaces.create }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "everlearn.selector" (list $ $component) | nindent 4 }}
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
  {{- if eq $component "runners" }}
  annotations:
    # Teams' secrets are here, and nowhere else.
    helm.sh/resource-policy: keep
  {{- end }}
{{- end }}
{{- with (get $.Values.namespaces $component).quota }}
---
apiVersion: v1
kind: ResourceQuota
{{ include "everlearn.metadata" (dict "root" $ "component" $component "namespace" $name) }}
spec:
  hard: {{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}
