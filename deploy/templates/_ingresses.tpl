{{/* Whoever writes an Ingress can take over a host, so Gavel may write only canaries, and only what shifts them. */}}
{{- define "gavel.ingressPolicy" }}
{{- $policy := dict "root" . "name" "ingresses" "kind" "Validating" "version" "v1" }}
{{- include "gavel.policy" $policy }}
    resourceRules:
      - {apiGroups: [networking.k8s.io], apiVersions: [v1], resources: [ingresses], operations: [CREATE, UPDATE]}
  matchConditions:
    - name: by-gavel
      expression: {{ include "gavel.byGavel" . }}
  variables:
    - name: now
      expression: dyn(object)
    - name: was
      expression: "dyn(request.operation == 'CREATE' ? object : oldObject)"
    - name: isCopy
      expression: >-
        variables.was.metadata.?labels[?'gavel.dev/copy-of'].hasValue() && variables.was.metadata.name.contains('-canary-')
    - name: annotations
      expression: variables.now.metadata.?annotations.orValue({})
    - name: oldAnnotations
      expression: "request.operation == 'CREATE' ? {} : variables.was.metadata.?annotations.orValue({})"
    - name: ownKeys
      expression: >-
        '^(gavel[.]dev/.*|nginx[.]ingress[.]kubernetes[.]io/(canary(-.*)?|affinity-canary-behavior' + (variables.isCopy ?
        '|load-balance|service-upstream|upstream-hash-by.*)|kubernetes[.]io/ingress[.]class)$' : '))$')
  validations:
    - expression: >-
        [variables.now, variables.was].all(side,
          side.metadata.?annotations[?'nginx.ingress.kubernetes.io/canary'].orValue('') in ['true', 'True', 'TRUE', 't', 'T', '1'])
      reason: Forbidden
      message: Gavel may write only a canary Ingress
    - expression: request.operation == 'UPDATE' || variables.isCopy
      reason: Forbidden
      message: Gavel may create only an Ingress with the label gavel.dev/copy-of, and -canary- in its name
    - expression: >-
        [variables.annotations, variables.oldAnnotations].all(side, side.all(key,
          key.matches(variables.ownKeys) || variables.annotations[?key] == variables.oldAnnotations[?key])) &&
        (variables.isCopy || variables.now.spec == variables.was.spec &&
          ['labels', 'ownerReferences', 'finalizers'].all(part, variables.now.metadata[?part] == variables.was.metadata[?part]))
      reason: Forbidden
      message: in a canary Ingress, Gavel may change only the canary annotations, and the paths of its own
{{- include "gavel.binding" $policy }}
{{- end }}
