# An agent on each node with an NVIDIA GPU. For another vendor, change the node selector, the
# toleration, the resource and --driver.
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: farm
      app.kubernetes.io/component: agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: farm
        app.kubernetes.io/component: agent
    spec:
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      automountServiceAccountToken: false
      enableServiceLinks: false
      # SIGTERM lets the running tests end.
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        fsGroup: 478
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: farm
          args:
            - agent
            - --name=$(NODE_NAME)
            - --url=/run/secrets/farm/agent.url
            # NVIDIA's runtime brings this library into the container, but does not register it.
            - --driver=nvidia=libnvidia-opencl.so.1
            - --log-format=json
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits:
              nvidia.com/gpu: 1
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: url, mountPath: /run/secrets/farm, readOnly: true}
            - {name: state, mountPath: /var/lib/farm}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: url
          secret:
            secretName: agent-url
            defaultMode: 288  # 0440
        # Outlasts a restart of the container. What a deleted pod had not delivered is run again.
        - name: state
          emptyDir: {}
        - name: tmp
          emptyDir: {}
