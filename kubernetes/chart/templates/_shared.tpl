{{/* Each of these takes a list: the chart's context, and a role, which is also the name of its values. */}}

{{- define "statgrove.labels" -}}
app.kubernetes.io/name: statgrove
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "statgrove.pod" -}}
{{- $values := (first .).Values -}}
{{- $own := get $values (last .) -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 7447
  runAsGroup: 7447
  fsGroup: 7447
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson $values.imagePullSecrets }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
volumes:
  - name: key
    secret:
      secretName: {{ required "set keySecret to a Secret that has cluster.key" $values.keySecret | quote }}
  - name: scratch
    emptyDir: {}
  {{- with $values.data.claim }}
  - name: data
    persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}
  {{- end }}
{{- end }}

{{/* It ends with the mounts, so that a role can add its own. */}}
{{- define "statgrove.container" -}}
{{- $values := (first .).Values -}}
name: statgrove
image: {{ required "set image to one built from kubernetes/Containerfile" $values.image | quote }}
command: [statgrove]
resources: {{ toJson (get $values (last .)).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
env:
  - {name: SG_KEY_FILE, value: /run/statgrove/cluster.key}
  - {name: TMPDIR, value: /var/tmp}
  - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
{{- with $values.data.environmentSecret }}
envFrom:
  - secretRef: {name: {{ quote . }}}
{{- end }}
volumeMounts:
  - {name: key, mountPath: /run/statgrove, readOnly: true}
  - {name: scratch, mountPath: /var/tmp}
  {{- if $values.data.claim }}
  - {name: data, mountPath: /srv/data, readOnly: true}
  {{- end }}
{{- end }}
