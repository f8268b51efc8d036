apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shunter
resources:
  - deployment.yaml
  - disruption-budget.yaml
  - ingress.yaml
  - service.yaml
images:
  # Where you pushed the image that deploy/Dockerfile builds.
  - name: shunter
    newName: registry.example.com/shunter
    newTag: 0.2.0
