package prometheus

import (
	"net/http"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/providers/internal/status"
	"github.com/gavel-judge/gavel/providers/prometheus/internal/promql"
)

// spelling is how OpenTelemetry's names reach a store: what Prometheus calls a translation strategy.
type spelling struct{ dots, units bool }

// spellings are tried in this order, the default first.
var spellings = []spelling{{units: true}, {}, {dots: true, units: true}, {dots: true}}

func (s spelling) of(name string) string {
	if s.dots {
		return name
	}
	return strings.ReplaceAll(name, ".", "_")
}

// The semantic conventions that the preset reads, by their places in a list of families.
const (
	httpServer = iota
	rpcServer
	olderRPCServer
	messageConsumer
)

// Probes come at a fixed rate for each pod and always succeed at once, so they would flatter a canary with little load.
const (
	probeRoutes = "(/-|/q|/actuator)?/((health|live|ready|startup)z?|healthy|healthcheck|liveness|readiness)(/.*)?|" +
		"/metrics|/actuator/prometheus"
	probeService = `grpc\.health\.v1\.Health`
)

// conventions returns a family for each, with no version yet.
func (s spelling) conventions() []family {
	histogram := func(name string, unit time.Duration, suffix string) family {
		if name = s.of(name); s.units {
			name += suffix
		}
		return family{
			histogram: name, unit: unit, errorLabel: s.of("error.type"), format: httpOnly,
			dotted: s.dots, underscores: !s.dots,
		}
	}
	families := []family{
		httpServer:      histogram("http.server.request.duration", time.Second, "_seconds"),
		rpcServer:       histogram("rpc.server.call.duration", time.Second, "_seconds"),
		olderRPCServer:  histogram("rpc.server.duration", time.Millisecond, "_milliseconds"),
		messageConsumer: histogram("messaging.process.duration", time.Second, "_seconds"),
	}
	families[httpServer].statusLabels = []string{s.of("http.response.status_code")}
	families[httpServer].fixed = []promql.Matcher{promql.Unlike(s.of("http.route"), probeRoutes)}
	for _, i := range []int{rpcServer, olderRPCServer} {
		families[i].format = rpcStatus
		families[i].statusLabels = []string{s.of("rpc.response.status_code"), s.of("rpc.grpc.status_code")}
		families[i].fixed = []promql.Matcher{
			promql.Unlike(s.of("rpc.service"), probeService), promql.Unlike(s.of("rpc.method"), probeService+"/.*"),
		}
	}
	return families
}

// withError makes a server's error of a request that has an error.type, unless its status tells what went wrong.
func withError(s status.Status) status.Status {
	if s.HTTP >= http.StatusBadRequest || s.GRPC > 0 {
		return s
	}
	return status.Status{HTTP: http.StatusInternalServerError}
}

// withoutError matches the requests whose error.type is empty or only repeats their status.
func (f family) withoutError() promql.Matcher {
	if len(f.statusLabels) == 0 {
		return promql.Is(f.errorLabel, "")
	}
	answered := status.Coded("4xx")
	return promql.Like(f.errorLabel, "|"+strings.Join(f.format.patterns(answered), "|"))
}
