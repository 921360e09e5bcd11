// Package status says which HTTP and gRPC statuses a preset's metric counts as failures.
package status

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// Status is how a request ended. An HTTP status of 0 means that none was sent.
type Status struct{ HTTP, GRPC int }

// The HTTP statuses that have a meaning of their own.
const (
	NoResponse = 0
	OK         = 200
)

// GRPC gives each gRPC status its name in Go, and the HTTP status that gRPC equates with it.
var GRPC = [...]struct {
	Name string
	HTTP int
}{
	{"OK", 200}, {"Canceled", 499}, {"Unknown", 500}, {"InvalidArgument", 400}, {"DeadlineExceeded", 504},
	{"NotFound", 404}, {"AlreadyExists", 409}, {"PermissionDenied", 403}, {"ResourceExhausted", 429},
	{"FailedPrecondition", 400}, {"Aborted", 409}, {"OutOfRange", 400}, {"Unimplemented", 501},
	{"Internal", 500}, {"Unavailable", 503}, {"DataLoss", 500}, {"Unauthenticated", 401},
}

var (
	defaultCodes = []string{"5xx", "0"}
	codePattern  = regexp.MustCompile(`^(0|[1-5]([0-9]{2}|xx))$`)
)

// Failures is a set of statuses.
type Failures struct {
	Codes []string
	GRPC  []int
}

// FailuresOf returns what a metric counts. Its gRPC statuses follow its HTTP statuses, unless it lists them.
func FailuresOf(m providers.Metric) Failures {
	f := Failures{Codes: m.Codes}
	if len(f.Codes) == 0 {
		f.Codes = defaultCodes
	}
	for _, code := range m.GRPCCodes {
		f.GRPC = append(f.GRPC, int(code))
	}
	if len(f.GRPC) > 0 {
		return f
	}
	for code, s := range GRPC {
		if code > 0 && f.hasHTTP(s.HTTP) {
			f.GRPC = append(f.GRPC, code)
		}
	}
	return f
}

// Coded returns the failures with these HTTP statuses.
func Coded(codes ...string) Failures { return FailuresOf(providers.Metric{Codes: codes}) }

// NotServed returns the statuses that latency leaves out: the usual failures, and whatever else
// a preset's error rate counts along with all of 5xx. A rate of 4xx alone is only a comparison.
func NotServed(metrics []providers.Metric) Failures {
	all := Coded()
	for _, m := range metrics {
		if f := FailuresOf(m); m.Kind == judge.ErrorRate && m.UsesPreset() && slices.Contains(f.Codes, "5xx") {
			all = Failures{slices.Concat(all.Codes, f.Codes), slices.Concat(all.GRPC, f.GRPC)}
		}
	}
	slices.Sort(all.GRPC)
	return Failures{slices.Compact(slices.Sorted(slices.Values(all.Codes))), slices.Compact(all.GRPC)}
}

// Check returns errors that begin with a field of the metric.
func Check(m providers.Metric) error {
	for i, code := range m.Codes {
		if !codePattern.MatchString(code) {
			return fmt.Errorf(`codes[%d]: %q is not a status such as "429", a class such as "5xx", or "0"`, i, code)
		}
	}
	for i, code := range m.GRPCCodes {
		if code < 1 || int(code) >= len(GRPC) {
			return fmt.Errorf("grpcCodes[%d]: %d is not a failing gRPC status, which is from 1 to 16", i, code)
		}
	}
	return nil
}

// Has reads the gRPC status only under HTTP 200. Under any other, proxies just derive it from that one.
func (f Failures) Has(s Status) bool {
	return f.hasHTTP(s.HTTP) || s.HTTP == OK && slices.Contains(f.GRPC, s.GRPC)
}

func (f Failures) hasHTTP(code int) bool {
	return slices.ContainsFunc(f.Codes, func(listed string) bool {
		if strings.HasSuffix(listed, "xx") {
			return code/100 == int(listed[0]-'0')
		}
		return Number(listed) == code
	})
}

// Number reads a status label. What is no number gives -1, which is in no set.
func Number(label string) int {
	if label == "" {
		return -1
	}
	n, err := strconv.Atoi(label)
	if err != nil {
		return -1
	}
	return n
}
