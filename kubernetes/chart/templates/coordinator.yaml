{{- $role := list . "coordinator" }}
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-coordinator
  labels: {{- include "statgrove.labels" $role | nindent 4 }}
spec:
  selector: {{- include "statgrove.labels" $role | nindent 4 }}
  ports:
    - {name: cluster, port: 7447, targetPort: cluster}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-coordinator
  labels: {{- include "statgrove.labels" $role | nindent 4 }}
spec:
  serviceName: {{ .Release.Name }}-coordinator
  replicas: 1
  selector:
    matchLabels: {{- include "statgrove.labels" $role | nindent 6 }}
  template:
    metadata:
      labels: {{- include "statgrove.labels" $role | nindent 8 }}
    spec:
      {{- include "statgrove.pod" $role | nindent 6 }}
      containers:
        - {{- include "statgrove.container" $role | nindent 10 }}
            - {name: store, mountPath: /var/lib/statgrove}
          args:
            - coordinator
            - --no-keygen
            - --state=/var/lib/statgrove/store
            - --listen=0.0.0.0:7447
            - --http=0.0.0.0:7448
            - --data-root=/srv/data
            {{- range .Values.data.prefixes }}
            - {{ printf "--data-root=%s" . | quote }}
            {{- end }}
            {{- range .Values.coordinator.args }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: cluster, containerPort: 7447}
            - {name: http, containerPort: 7448}
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
  volumeClaimTemplates:
    - metadata:
        name: store
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.coordinator.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ .Values.coordinator.storage | quote }}
