package prometheustest

import (
	"bufio"
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// Synthetic stands in for a Prometheus that holds more Istio services than a test machine could.
// It answers the Istio preset's queries for a span with replies of the real shape and size, and so those for a
// counter or histogram of a Deployment's own pods. It says that it is current, and answers all other queries with no series.
// It evaluates no PromQL, so it serves to measure cost and nothing else.
type Synthetic struct {
	// Pods returns what a service's pods did in the span, or nothing if there is no such service.
	// A Deployment is taken to have its service's name.
	Pods func(namespace, service string, start, end time.Time) []Pod
	// Queries counts the requests that were answered.
	Queries atomic.Int64
}

// Pod is one pod's part in a span. Its successful requests all follow one distribution of latency.
type Pod struct {
	Name, Version string
	// Workload is SERVICE-VERSION if it is empty.
	Workload           string
	Requests, Failures int
}

const meanMillis = 42

// istioBuckets are Istio's default edges, with the share of requests up to each.
var istioBuckets = []struct {
	edge  string
	share float64
}{
	{"0.5", 0}, {"1.0", 0}, {"5.0", 0}, {"10.0", 0.02}, {"25.0", 0.3}, {"50.0", 0.72}, {"100.0", 0.96}, {"250.0", 0.998},
	{"500.0", 1}, {"1000.0", 1}, {"2500.0", 1}, {"5000.0", 1}, {"10000.0", 1}, {"30000.0", 1}, {"60000.0", 1},
	{"300000.0", 1}, {"600000.0", 1}, {"1.8e+06", 1}, {"3.6e+06", 1}, {"+Inf", 1},
}

func (s *Synthetic) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.Queries.Add(1)
	seconds, _ := strconv.ParseFloat(r.FormValue("time"), 64)
	end := time.UnixMilli(int64(seconds*1000 + 0.5))
	w.Header().Set("Content-Type", "application/json")
	out := &reply{Writer: bufio.NewWriterSize(w, 64<<10), time: r.FormValue("time")}
	out.text(`{"status":"success","data":{"resultType":"vector","result":[`)
	for text := range strings.SplitSeq(r.FormValue("query"), "\nor ") {
		if strings.HasPrefix(text, "max(timestamp(") {
			out.series(int(seconds) + 1)
		} else if strings.HasPrefix(text, "label_replace(") && !strings.Contains(text, `source_workload="unknown"`) {
			s.answer(out, parseTerm(text), end)
		}
	}
	out.text("]}}")
	_ = out.Flush()
}

// term is what Synthetic makes of one expression of a query.
type term struct {
	asks termKind
	// tag is the label by which Gavel knows the term's series, as JSON.
	tag string
	// metric and matchers, by their labels, are those of the first selector.
	metric   string
	matchers map[string]string
	span     time.Duration
}

type termKind int

const (
	increase termKind = iota + 1
	newest
	seen
)

func parseTerm(text string) (t term) {
	head, rest, hasMatchers := strings.Cut(text, "{")
	_, afterLabels, _ := strings.Cut(head, ") (")
	switch {
	case !hasMatchers:
		return t
	case strings.HasPrefix(head, "label_replace(sum by") && strings.Contains(head, "last_over_time("):
		_, offset, _ := strings.Cut(rest, " offset ")
		t.asks = increase
		t.span, _ = time.ParseDuration(offset[:strings.IndexByte(offset, ')')])
	case strings.HasPrefix(afterLabels, "timestamp("):
		t.asks, t.span = newest, time.Second
	case strings.HasPrefix(afterLabels, "last_over_time(") && !strings.Contains(rest, " unless "):
		t.asks, t.span = seen, time.Second
	default:
		return t
	}
	t.metric, t.matchers = head[strings.LastIndexByte(head, '(')+1:], map[string]string{}
	for more := true; more; {
		opening := strings.IndexByte(rest, '"')
		value, _ := strconv.QuotedPrefix(rest[opening:]) // Gavel has quoted it
		t.matchers[strings.TrimRight(rest[:opening], "=~")] = value[1 : len(value)-1]
		rest, more = strings.CutPrefix(rest[opening+len(value):], ", ")
	}
	_, tag, _ := strings.Cut(text[max(0, strings.LastIndex(text, `"gavel", `)):], ", ")
	t.tag = `"gavel":` + strings.TrimSuffix(tag, `, "", "")`)
	return t
}

func (s *Synthetic) answer(out *reply, t term, at time.Time) {
	namespaces, services := t.matchers["destination_service_namespace"], t.matchers["destination_service_name"]
	own := !strings.HasPrefix(t.metric, "istio_")
	if own {
		namespaces, services = t.matchers["namespace"], podSuffix.ReplaceAllString(t.matchers["pod"], "")
	}
	if namespaces == "" || services == "" {
		return
	}
	for _, namespace := range slices.Compact(slices.Sorted(strings.SplitSeq(namespaces, "|"))) {
		for service := range strings.SplitSeq(services, "|") {
			switch pods := s.Pods(namespace, service, at.Add(-t.span), at); {
			case len(pods) == 0:
			case own:
				out.own(t, namespace, pods, at)
			default:
				out.istio(t, namespace, service, pods, at)
			}
		}
	}
}

// podSuffix is what follows a Deployment's name in a pattern for its pods.
var podSuffix = regexp.MustCompile(`-(\.\*|\[[^|]*)`)

type reply struct {
	*bufio.Writer
	time      string
	separator string
}

// istio writes one service's series. The callers' reports are added up by version, as in the real reply.
func (r *reply) istio(t term, namespace, service string, pods []Pod, at time.Time) {
	common := `"destination_service_namespace":"` + namespace + `","destination_service_name":"` + service + `",` + t.tag
	if t.asks == newest {
		r.series(int(at.Unix())+1, common)
	}
	if t.asks != increase {
		return
	}
	atDestination := t.matchers["reporter"] == "destination"
	if !atDestination {
		pods = byVersion(pods)
	}
	for _, pod := range pods {
		labels := common + `,"destination_version":"` + pod.Version + `","destination_canonical_revision":"` + pod.Version +
			`","destination_workload":"` + cmp.Or(pod.Workload, service+"-"+pod.Version) + `"`
		reporter := `,"reporter":"source"`
		if atDestination {
			reporter = `,"reporter":"destination"`
			labels += pod.labels()
		}
		if strings.HasSuffix(t.metric, "_total") {
			r.series(pod.Requests-pod.Failures, labels, reporter, `,"response_code":"200","response_flags":"-"`)
			r.series(pod.Failures, labels, reporter, `,"response_code":"500","response_flags":"-"`)
		} else {
			r.histogram(t.metric, labels, pod)
		}
	}
}

// own writes the series that pods export themselves. A counter counts requests, or with result="failed" failures.
func (r *reply) own(t term, namespace string, pods []Pod, at time.Time) {
	for _, pod := range pods {
		switch labels := `"namespace":"` + namespace + `",` + t.tag + pod.labels(); {
		case t.asks == newest:
			r.series(int(at.Unix())+1, labels)
		case t.asks == seen:
			r.series(1, labels)
		case t.matchers["result"] == "failed":
			r.series(pod.Failures, labels)
		case strings.HasSuffix(t.metric, "_total"):
			r.series(pod.Requests, labels)
		default:
			r.histogram(t.metric, labels, pod)
		}
	}
}

func (p Pod) labels() string { return `,"pod":"` + p.Name + `","instance":"10.244.100.100:15090"` }

func (r *reply) histogram(metric, labels string, pod Pod) {
	succeeded := pod.Requests - pod.Failures
	if strings.HasSuffix(metric, "_sum") {
		r.series(succeeded*meanMillis, labels)
		return
	}
	for _, b := range istioBuckets {
		r.series(int(b.share*float64(succeeded)+0.5), labels, `,"le":"`, b.edge, `"`)
	}
}

func byVersion(pods []Pod) []Pod {
	var versions []Pod
	index := map[string]int{}
	for _, pod := range pods {
		if _, seen := index[pod.Version]; !seen {
			index[pod.Version] = len(versions)
			versions = append(versions, Pod{Version: pod.Version, Workload: pod.Workload})
		}
		versions[index[pod.Version]].Requests += pod.Requests
		versions[index[pod.Version]].Failures += pod.Failures
	}
	return versions
}

func (r *reply) series(value int, labels ...string) {
	r.text(r.separator, `{"metric":{`)
	r.text(labels...)
	r.text(`},"value":[`, r.time, `,"`, strconv.Itoa(value), `"]}`)
	r.separator = ","
}

func (r *reply) text(parts ...string) {
	for _, part := range parts {
		_, _ = r.WriteString(part)
	}
}
