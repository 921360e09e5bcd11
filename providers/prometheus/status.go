package prometheus

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gavel-judge/gavel/providers/internal/status"
)

// statusFormat is how a family of metrics writes statuses in one label.
type statusFormat struct {
	// http reads an HTTP status, and grpc has the names of each gRPC status. Either is nil if the label holds none.
	http func(label string) int
	grpc [][]string
}

var (
	httpOnly = statusFormat{http: status.Number}
	// httpOrClass also reads "5xx", which ingress-nginx writes under --report-status-classes.
	httpOrClass = statusFormat{http: func(s string) int { return status.Number(strings.Replace(s, "xx", "00", 1)) }}
	grpcNumber  = statusFormat{grpc: grpcNames(func(number, _ string) []string { return []string{number} })}
	// httpOrGRPCNumber has a gRPC call's own status in place of the HTTP one, so that 0 is a success.
	httpOrGRPCNumber = statusFormat{status.Number, grpcNumber.grpc}
	httpOrGRPCName   = statusFormat{status.Number, grpcNames(func(_, name string) []string { return []string{name} })}
	// rpcStatus is a gRPC status as a number, or by its name in gRPC (NOT_FOUND) or in Connect (not_found).
	rpcStatus = statusFormat{grpc: grpcNames(func(number, name string) []string {
		name = wordEnd.ReplaceAllString(name, "${1}_$2")
		canonical := strings.Replace(strings.ToUpper(name), "CANCELED", "CANCELLED", 1)
		return []string{number, canonical, strings.ToLower(name)}
	})}
	wordEnd = regexp.MustCompile("([a-z])([A-Z])")
)

// grpcNames spells each gRPC status, from its number and its name in Go.
func grpcNames(spell func(number, name string) []string) (all [][]string) {
	for code, s := range status.GRPC {
		all = append(all, spell(strconv.Itoa(code), s.Name))
	}
	return all
}

// grpcCode is -1 for a label that names no gRPC status.
func (f statusFormat) grpcCode(label string) int {
	return slices.IndexFunc(f.grpc, func(names []string) bool { return slices.Contains(names, label) })
}

func (f statusFormat) parse(label string) status.Status {
	if code := f.grpcCode(label); code >= 0 || f.http == nil {
		return status.Status{HTTP: status.OK, GRPC: code}
	}
	return status.Status{HTTP: f.http(label)}
}

// patterns returns a regular expression for each status or class.
func (f statusFormat) patterns(failures status.Failures) (patterns []string) {
	for _, code := range failures.Codes {
		if f.http != nil && f.grpcCode(code) < 0 {
			patterns = append(patterns, strings.ReplaceAll(code, "x", "."))
		}
	}
	for code, names := range f.grpc {
		if slices.Contains(failures.GRPC, code) {
			patterns = append(patterns, names...)
		}
	}
	return patterns
}
