package prometheustest

import "time"

// Series returns one scrape of a pod whose counts are totals: the series that Synthetic answers for.
func (p Pod) Series(namespace, service string, at time.Time) []Series {
	var series []Series
	add := func(name string, labels Labels, value int) {
		series = append(series, Series{Name: name, Labels: labels, Points: []Point{{Time: at, Value: float64(value)}}})
	}
	served := Labels{
		"destination_service_namespace": namespace, "destination_service_name": service, "destination_workload": service + "-" + p.Version,
		"destination_version": p.Version, "destination_canonical_revision": p.Version,
		"source_workload": "gateway", "reporter": "destination", "pod": p.Name, "response_code": "200", "response_flags": "-",
	}
	succeeded := p.Requests - p.Failures
	for _, labels := range []Labels{served, served.With("reporter", "source", "pod", "caller-of-"+p.Name)} {
		add("istio_requests_total", labels, succeeded)
		add("istio_requests_total", labels.With("response_code", "500"), p.Failures)
	}
	add("istio_request_duration_milliseconds_count", served, succeeded)
	add("istio_request_duration_milliseconds_sum", served, succeeded*meanMillis)
	for _, b := range istioBuckets {
		add("istio_request_duration_milliseconds_bucket", served.With("le", b.edge), int(b.share*float64(succeeded)+0.5))
	}
	return series
}
