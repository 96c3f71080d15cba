{{- /* What every pod's spec starts with. Takes `root` and `user`, and `account` if the pod calls Kubernetes. */ -}}
{{- define "everlearn.pod" -}}
{{- with .account -}}
serviceAccountName: {{ . }}
{{ end -}}
automountServiceAccountToken: {{ not (empty .account) }}
# Kubernetes would otherwise define variables that look like Everlearn's own.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ .user }}
  runAsGroup: {{ .user }}
  fsGroup: {{ .user }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with .root.Values.images.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with .root.Values.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with .root.Values.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end -}}

{{- /* What every container has. Takes the root, an image and resources. */ -}}
{{- define "everlearn.container" -}}
image: {{ index . 1 | quote }}
imagePullPolicy: {{ (first .).Values.images.pullPolicy }}
resources: {{ last . | default dict | toJson }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}

{{- /* Takes a variable's name, a Secret and a key. */ -}}
{{- define "everlearn.secretVariable" -}}
- name: {{ first . }}
  valueFrom: {secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ last . }}}}
{{- end -}}

{{- /* A number from values is a float, which would print as 1e+06. */ -}}
{{- define "everlearn.text" -}}
{{- ternary . (toJson .) (kindIs "string" .) -}}
{{- end -}}

{{- define "everlearn.variables" -}}
{{- range $name, $value := . }}
- name: {{ quote $name }}
  value: {{ include "everlearn.text" $value | quote }}
{{- end }}
{{- end -}}

{{- /* Takes the root and the keys of the credentials that a pod reads, so that only a change of those restarts it. */ -}}
{{- define "everlearn.credentialsChecksum" -}}
{{- $named := dict }}
{{- range rest . }}{{ $_ := set $named . (get (include "everlearn.allCredentials" (first $) | fromJson) .) }}{{ end -}}
checksum/credentials: {{ toJson $named | sha256sum }}
{{- end -}}

{{- define "everlearn.claimSpec" -}}
accessModes: [ReadWriteOnce]
resources: {requests: {storage: {{ quote .size }}}}
{{- with .className }}
storageClassName: {{ quote . }}
{{- end }}
{{- end -}}

{{- /* Takes the root, a component and its `storage`. */ -}}
{{- define "everlearn.claim" -}}
{{- if (last .).enabled -}}
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "everlearn.metadata" (dict "root" (first .) "component" (index . 1)) }}
spec: {{- include "everlearn.claimSpec" (last .) | nindent 2 }}
{{- end }}
{{- end -}}

{{- /* The source of a volume, for the same arguments. */ -}}
{{- define "everlearn.claimed" -}}
{{- if (last .).enabled -}}
persistentVolumeClaim: {claimName: {{ include "everlearn.name" (first .) }}-{{ index . 1 }}}
{{- else -}}
emptyDir: {}
{{- end }}
{{- end -}}

{{- /* Takes the root, a component, its port's name and number, and the values with its `type` and `annotations`. */ -}}
{{- define "everlearn.service" -}}
apiVersion: v1
kind: Service
{{ include "everlearn.metadata" (dict "root" (first .) "component" (index . 1) "annotations" (last .).annotations) }}
spec:
  type: {{ (last .).type | default "ClusterIP" }}
  selector: {{- include "everlearn.selector" (slice . 0 2) | nindent 4 }}
  ports:
    - {name: {{ index . 2 }}, port: {{ index . 3 }}, targetPort: {{ index . 2 }}}
{{- end -}}
