package release

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Status is where the Deployment's present template stands. No decision reads it.
type Status struct {
	Template TemplateState
	// Reason is one word for it, and Message a sentence or two. Stalled says that a person is needed.
	Reason, Message string
	Stalled         bool
	// Version names the template, Serving is what the pods run, and Experiment the latest that has run the template.
	Version, Serving, Experiment string
	Judged                       bool
}

// TemplateState has the values of the API type.
type TemplateState string

// The states of a template. The zero value is a Deployment that is not adopted.
const (
	TemplateServing   TemplateState = "Serving"
	TemplateWaiting   TemplateState = "Waiting"
	TemplateJudging   TemplateState = "Judging"
	TemplateRolling   TemplateState = "Rolling"
	TemplateReverting TemplateState = "Reverting"
	TemplateRejected  TemplateState = "Rejected"
	TemplateFailed    TemplateState = "Failed"
)

func (m *machine) status() Status {
	if !m.adopted() {
		return m.unadopted()
	}
	var s Status
	r, d := m.Release, m.Deployment
	switch {
	case m.Reverting || d.Template != d.Version:
		s = m.rollStatus("Reverting", fmt.Sprintf("The Deployment is going back to %s.", m.Allowed))
		if s.Template = TemplateReverting; m.Rejection.Version != d.Version {
			s.Template = TemplateWaiting // it has come since, and is judged afterwards
		}
	case !m.held():
		s = m.allowedStatus()
		s.Experiment, s.Judged = m.JudgedBy, m.JudgedBy != ""
	case m.Rejection.Version != "" && m.Rejection.Experiment == "" && r != nil && r.IdleSince.IsZero():
		// A person has rolled it back, and is not done while its copy may have traffic.
		s = Status{Template: TemplateReverting, Reason: "Reverting", Message: "The copy of " + r.Version + " is giving up its traffic."}
	case m.Rejection.Version != "":
		s = m.rejectedStatus()
	case m.judging():
		s = Status{Template: TemplateJudging, Reason: "Running", Experiment: r.Experiment,
			Message: fmt.Sprintf("Experiment %s is judging %s against %s.", r.Experiment, r.Version, r.Baseline)}
	default:
		s = m.waitingStatus()
		s.Template = TemplateWaiting
	}
	if s.Serving = m.serving(); m.routeIsStuck() {
		s.Reason, s.Stalled = "CleanupFailed", true
		s.Message = fmt.Sprintf("The copy stays, as the route cannot be restored: %s. %s", m.Routed.Fault, s.Message)
	}
	return s
}

func (m *machine) unadopted() Status {
	switch d := m.Deployment; {
	case d.UID == "":
		return Status{Reason: "DeploymentMissing", Stalled: true,
			Message: fmt.Sprintf("There is no Deployment %s in namespace %s.", d.Name, m.Namespace)}
	case d.Hold == Foreign:
		return Status{Reason: "HeldByAnother", Stalled: true,
			Message: fmt.Sprintf("AutoPromotion %s holds Deployment %s already; delete one of the two.", d.Holder, d.Name)}
	}
	return cmp.Or(m.blocked, Status{Reason: "Deleted", Message: "The AutoPromotion is deleted."})
}

func (m *machine) allowedStatus() Status {
	verdict := fmt.Sprintf("Experiment %s promoted it.", m.JudgedBy)
	if m.JudgedBy == "" {
		verdict = fmt.Sprintf("It was not judged: %s.", m.Unjudged)
	}
	s := Status{Template: TemplateServing, Reason: "Serving", Message: fmt.Sprintf("%s serves. %s", m.Allowed, verdict)}
	switch {
	case m.rolling():
		s = m.rollStatus("Rolling", fmt.Sprintf("The Deployment is rolling to %s. %s", m.Allowed, verdict))
	case m.Release != nil:
		s = Status{Reason: "Draining", Message: fmt.Sprintf("%s serves, and the copy of %s is being removed.", m.Allowed, m.Release.Version)}
	case !m.holdIsSet():
		s = Status{Reason: "Settling", Message: s.Message}
	}
	s.Template = cmp.Or(s.Template, TemplateRolling)
	return s
}

func (m *machine) rollStatus(reason, message string) Status {
	switch {
	case m.Deployment.Pause == PausedByOwner:
		return m.pausedByOwner()
	case m.Roll.Stalled:
		return m.rollStalled()
	}
	return Status{Reason: reason, Message: message}
}

func (m *machine) rollStalled() Status {
	d := m.Deployment
	set, _ := d.set(m.Allowed)
	message := fmt.Sprintf("Deployment %s has stalled on its way to %s, with %d of %d pods ready", d.Name, m.Allowed, set.Ready, d.Replicas)
	if d.Trouble != "" {
		message += ": " + d.Trouble
	}
	if message = sentence(message); m.Release != nil && m.Release.Stage == Standing && (m.Routed.Holds || m.Release.Route.ByPods) {
		message += " The copy keeps serving."
	}
	return Status{Reason: "RollStalled", Message: message, Stalled: true}
}

func (m *machine) pausedByOwner() Status {
	return Status{Reason: "PausedByOwner",
		Message: fmt.Sprintf("Its owner has paused Deployment %s. Gavel goes on when it is resumed.", m.Deployment.Name)}
}

func (m *machine) rejectedStatus() Status {
	r := m.Rejection
	s := Status{Template: TemplateRejected, Reason: "Rejected", Stalled: true, Experiment: r.Experiment}
	cure := "Revert the template, push a fix, or run"
	if r.Result == Failed {
		s.Template, s.Reason, cure = TemplateFailed, "Failed", "Edit the AutoPromotion, or mend the cause and run"
	}
	s.Message = fmt.Sprintf("%s serves, and %s is held. %s `gavel retry %s -n %s`. %s",
		m.serving(), r.Version, cure, m.Name, m.Namespace, r.Message)
	return s
}

func (m *machine) waitingStatus() Status {
	r, version := m.Release, m.Deployment.Version
	switch {
	case r == nil:
		return cmp.Or(m.blocked, Status{Reason: "Waiting", Message: version + " is held."})
	case r.Stage == Standing:
		d := m.Deployment
		s := Status{Reason: "Waiting", Message: fmt.Sprintf("%s is held until the Deployment can take its traffic back from "+
			"the copy of %s. It has %d of %d pods ready.", version, r.Version, d.ready(), d.Replicas)}
		if m.Roll.Stalled || !m.rolling() && !d.bearsTraffic() {
			s.Reason, s.Stalled = "RollStalled", true
			s.Message += " Revert the template, or run `gavel promote` to roll this one unjudged."
		}
		return s
	case r.Stage == Judging && r.Ending == "":
		return Status{Reason: "Running", Message: fmt.Sprintf("Experiment %s is judging %s; %s waits for it.", r.Experiment, r.Version, version)}
	}
	return Status{Reason: "Replacing", Message: fmt.Sprintf("The copy of %s is being removed, and %s follows it.", r.Version, version)}
}

func sentence(clause string) string {
	first, size := utf8.DecodeRuneInString(clause)
	return string(unicode.ToUpper(first)) + strings.TrimSuffix(clause[size:], ".") + "."
}
