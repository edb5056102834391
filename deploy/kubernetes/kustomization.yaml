---
# After `kubectl apply -k`, these let the agents join and submit a run. They have not been tried
# against running pods.
#   kubectl -n farm rollout status statefulset/coordinator
#   kubectl -n farm exec coordinator-0 -- cat agent.url |
#     kubectl -n farm create secret generic agent-url --from-file=agent.url=/dev/stdin
#   kubectl -n farm exec coordinator-0 -- farm submit
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: farm
resources:
  - namespace.yaml
  - coordinator.yaml
  - agents.yaml
images:
  # Where you have pushed the image of deploy/Containerfile.
  - name: farm
    newName: farm
    newTag: 0.2.0
