package prometheus

import (
	"slices"
	"strconv"
	"strings"

	"github.com/gavel-judge/gavel/providers/internal/status"
)

// httpPatterns returns a regular expression for each HTTP status or class.
func httpPatterns(f status.Failures) []string {
	patterns := make([]string, len(f.Codes))
	for i, code := range f.Codes {
		patterns[i] = strings.ReplaceAll(code, "x", ".")
	}
	return patterns
}

func grpcSpelled(f status.Failures, spell func(code int) string) []string {
	spelled := make([]string, len(f.GRPC))
	for i, code := range f.GRPC {
		spelled[i] = spell(code)
	}
	return spelled
}

// statusFormat is how a family of metrics writes statuses in one label.
type statusFormat struct {
	parse    func(label string) status.Status
	patterns func(status.Failures) []string
}

var (
	httpOnly = statusFormat{
		parse:    func(label string) status.Status { return status.Status{HTTP: status.Number(label)} },
		patterns: httpPatterns,
	}
	// httpOrGRPCNumber has a gRPC call's own status in place of the HTTP one, so that 0 is a success.
	httpOrGRPCNumber = statusFormat{
		parse: func(label string) status.Status {
			if n := status.Number(label); 0 <= n && n < len(status.GRPC) {
				return status.Status{HTTP: status.OK, GRPC: n}
			}
			return status.Status{HTTP: status.Number(label)}
		},
		patterns: func(f status.Failures) []string {
			http := slices.DeleteFunc(httpPatterns(f), func(p string) bool { return p == "0" })
			return append(http, grpcSpelled(f, strconv.Itoa)...)
		},
	}
	httpOrGRPCName = statusFormat{
		parse: func(label string) status.Status {
			for code, s := range status.GRPC {
				if s.Name == label {
					return status.Status{HTTP: status.OK, GRPC: code}
				}
			}
			return status.Status{HTTP: status.Number(label)}
		},
		patterns: func(f status.Failures) []string {
			return append(httpPatterns(f), grpcSpelled(f, func(code int) string { return status.GRPC[code].Name })...)
		},
	}
)
