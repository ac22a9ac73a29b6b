{{- $role := list . "workers" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-workers
  labels: {{- include "statgrove.labels" $role | nindent 4 }}
spec:
  {{- if not (kindIs "invalid" .Values.workers.replicas) }}
  replicas: {{ .Values.workers.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "statgrove.labels" $role | nindent 6 }}
  template:
    metadata:
      labels: {{- include "statgrove.labels" $role | nindent 8 }}
    spec:
      {{- include "statgrove.pod" $role | nindent 6 }}
      terminationGracePeriodSeconds: {{ .Values.workers.drainSeconds }}
      containers:
        - {{- include "statgrove.container" $role | nindent 10 }}
          args:
            - worker
            - --coordinator={{ .Release.Name }}-coordinator:7447
            - --name=$(POD_NAME)
            - --listen=7449
            {{- range .Values.workers.args }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: peers, containerPort: 7449}
