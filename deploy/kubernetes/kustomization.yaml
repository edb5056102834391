---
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
    newTag: 0.1.0
