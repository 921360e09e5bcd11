// Package fault holds the codes of the routers' findings, and builds findings.
package fault

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gavel-judge/gavel/internal/finding"
)

// The codes. docs/checks.md explains each.
const (
	AmbiguousDestination = "AmbiguousDestination"
	BaselineNotFound     = "BaselineNotFound"
	BaselineNotReady     = "BaselineNotReady"
	CallersOutsideMesh   = "CallersOutsideMesh"
	CanaryNotFound       = "CanaryNotFound"
	CanaryNotReady       = "CanaryNotReady"
	CanaryReplaced       = "CanaryReplaced"
	CanaryServing        = "CanaryServing"
	CapacityUnknown      = "CapacityUnknown"
	DuplicateHost        = "DuplicateHost"
	FollowsLatest        = "FollowsLatest"
	ForeignDelegate      = "ForeignDelegate"
	ForeignRoute         = "ForeignRoute"
	ForeignDestination   = "ForeignDestination"
	GatewayMissing       = "GatewayMissing"
	InvalidRoute         = "InvalidRoute"
	InvalidWeights       = "InvalidWeights"
	MeshNotCovered       = "MeshNotCovered"
	NotChecked           = "NotChecked"
	PortMissing          = "PortMissing"
	RouteMissing         = "RouteMissing"
	RouteNotAccepted     = "RouteNotAccepted"
	RouteNotShifted      = "RouteNotShifted"
	RouteOwned           = "RouteOwned"
	RouteShadowed        = "RouteShadowed"
	RouteSynced          = "RouteSynced"
	SameVersion          = "SameVersion"
	ServiceMissing       = "ServiceMissing"
	SplitIgnored         = "SplitIgnored"
	SplitInverted        = "SplitInverted"
	StepUnsupported      = "StepUnsupported"
	SubsetEmpty          = "SubsetEmpty"
	SubsetMissing        = "SubsetMissing"
	VersionLabelMissing  = "VersionLabelMissing"
)

// Errorf returns a finding that stops a rollout.
func Errorf(code, format string, args ...any) finding.Finding {
	return finding.Finding{Code: code, Severity: finding.Error, Message: fmt.Sprintf(format, args...)}
}

// Waitf returns a finding that holds a rollout.
func Waitf(code, format string, args ...any) finding.Finding {
	return finding.Finding{Code: code, Severity: finding.Wait, Message: fmt.Sprintf(format, args...)}
}

// Warnf returns a finding that stops nothing.
func Warnf(code, format string, args ...any) finding.Finding {
	return finding.Finding{Code: code, Severity: finding.Warning, Message: fmt.Sprintf(format, args...)}
}

// Is reports whether err is a refusal, and not a failure to read.
func Is(err error) bool {
	return errors.As(err, &finding.Finding{})
}

// Has reports whether err is a refusal with the given code.
func Has(err error, code string) bool {
	var f finding.Finding
	return errors.As(err, &f) && f.Code == code
}

// Except returns err, unless it is a refusal with the given code.
func Except(err error, code string) error {
	if Has(err, code) {
		return nil
	}
	return err
}

// Report collects the results of checks.
type Report struct {
	findings []finding.Finding
	err      error
}

// Add records findings, each once.
func (r *Report) Add(findings ...finding.Finding) {
	for _, f := range findings {
		if !slices.Contains(r.findings, f) {
			r.findings = append(r.findings, f)
		}
	}
}

// Failed records a refusal as a finding and any other error as the report's own.
// It reports whether there was either.
func (r *Report) Failed(err error) bool {
	var f finding.Finding
	if errors.As(err, &f) {
		r.Add(f)
	} else if r.err == nil {
		r.err = err
	}
	return err != nil
}

// Result returns the findings, or the first error that was not a refusal.
func (r *Report) Result() ([]finding.Finding, error) {
	if r.err != nil {
		return nil, r.err
	}
	return r.findings, nil
}
