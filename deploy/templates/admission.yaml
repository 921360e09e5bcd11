{{- if .Values.admissionPolicy.create }}
{{- $steering := dict "root" . "name" "steering" "kind" "Validating" "version" "v1" }}
{{- include "gavel.policy" $steering }}
    # A restore creates Experiments with other people's commands. The controller trusts no name that came that way.
    resourceRules:
      - {apiGroups: [gavel.dev], apiVersions: ["*"], resources: [experiments, autopromotions], operations: [UPDATE]}
  variables:
    - name: verbs
      expression: >-
        (request.kind.kind == 'Experiment' ? ['abort', 'approve', 'pause', 'promote', 'resume', 'retry', 'rollback'] :
        ['promote', 'retry-version', 'rollback', 'run-now']).map(verb, 'gavel.dev/' + verb)
    - name: now
      expression: dyn(object.metadata)
    - name: was
      expression: dyn(oldObject.metadata)
    - name: annotations
      expression: variables.now.?annotations.orValue({})
    - name: oldAnnotations
      expression: variables.was.?annotations.orValue({})
    - name: newCommands
      expression: >-
        variables.verbs.filter(key, key in variables.annotations && variables.annotations[?key] != variables.oldAnnotations[?key])
        .map(key, string(variables.annotations[key]))
    - name: senderAsJSON
      expression: >-
        '"' + request.userInfo.username.replace('\\', '\\\\').replace('"', '\\"') + '"'
    - name: onlySteers
      expression: >-
        object.spec == oldObject.spec &&
        variables.now.?labels == variables.was.?labels &&
        variables.now.?finalizers == variables.was.?finalizers &&
        variables.now.?ownerReferences == variables.was.?ownerReferences &&
        variables.now.?generateName == variables.was.?generateName &&
        variables.annotations.all(key, key in variables.verbs || variables.annotations[?key] == variables.oldAnnotations[?key]) &&
        variables.oldAnnotations.all(key, key in variables.verbs || key in variables.annotations)
    - name: mayEdit
      expression: >-
        authorizer.requestResource.check('update').allowed() || authorizer.requestResource.check('create').allowed()
    # A controller keeps a finalizer and notes on the object.
    - name: isController
      expression: authorizer.requestResource.subresource('status').check('update').allowed()
  validations:
    # An object's annotations share 256 KiB, and the controller needs room for its own.
    - expression: variables.newCommands.all(command, size(command) <= 4096)
      message: a command may have at most 4096 characters
    # CEL reads no JSON. The controller takes a name only from where this same pattern finds one.
    - expression: >-
        variables.newCommands.all(command, command.findAll(r'"by"\s*:\s*"(?:[^"\\]|\\.)*"')
        .all(field, field.substring(field.indexOf(':') + 1).trim() == variables.senderAsJSON))
      reason: Forbidden
      messageExpression: >-
        'a command may name only its sender: leave out "by", or make it ' + variables.senderAsJSON
    - expression: variables.onlySteers || variables.mayEdit || object.spec == oldObject.spec && variables.isController
      reason: Forbidden
      messageExpression: >-
        'the right to patch an ' + request.kind.kind + ' allows only commands; ' +
        'any other change needs the right to update or create ' + request.kind.kind + 's'
{{- include "gavel.binding" $steering }}
{{- if has "ingressNginx" .Values.rbac.routers }}
{{- include "gavel.ingressPolicy" . }}
{{- end }}
{{- if .Values.rbac.workloads }}
{{- include "gavel.holdPolicies" . }}
{{- include "gavel.reachPolicies" . }}
{{- end }}
{{- end }}
