package scale

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"
)

var (
	window       = flag.Duration("window", 2*time.Minute, "how long to measure each steady state")
	perNamespace = flag.Int("per-namespace", 100, "services in each namespace")
	prebuilt     = flag.String("controller", "", "the gavel program to measure, in place of one that is built")
	profiles     = flag.String("profiles", "", "a folder for the controller's CPU and memory profiles")
)

const (
	// delay is the read delay that a scrape every 15 s gives by default.
	delay = 20 * time.Second
	// sampleEvery is how often the controller is scraped, which counts toward its cost.
	sampleEvery = 15 * time.Second
	// The crash comes so shortly before a look, and the scrape so shortly after it, that neither shows enough.
	// That is about the worst moment.
	crashLead, scrapeLag = time.Second, time.Second
	// crashTarget is two scrapes and 5 s.
	crashTarget = 2*sampleEvery + 5*time.Second
	mebibyte    = 1 << 20
)

// BenchmarkScale starts the experiments, measures them while they are judged, and then crashes every canary at once.
func BenchmarkScale(b *testing.B) {
	binary, fleet := build(b), newFleet(b)
	for _, c := range []struct {
		name        string
		open        func(*testing.B, *traffic) *store
		experiments int
		interval    time.Duration
	}{
		{"prometheus", realStore, 100, 15 * time.Second},
		{"synthetic", syntheticStore, 100, 15 * time.Second},
		{"synthetic", syntheticStore, 1000, 15 * time.Second},
		{"synthetic", syntheticStore, 1000, time.Minute},
	} {
		b.Run(fmt.Sprintf("%s-%d-%.0fs", c.name, c.experiments, c.interval.Seconds()), func(b *testing.B) {
			if b.N > 1 {
				b.Fatal("run this with -benchtime 1x")
			}
			fleet.deploy(b, c.experiments)
			load := &traffic{services: c.experiments}
			metrics := c.open(b, load)
			fleet.submit(b, c.experiments, c.interval)
			gavel := startController(b, binary, fleet.server.Kubeconfig, metrics.url)

			b.ReportMetric(fleet.waitForWeight(b, c.experiments, 10).Seconds(), "s-to-start-all")
			time.Sleep(c.interval + delay + sampleEvery)
			measure(b, gavel, fleet, metrics, float64(c.experiments), c.interval)

			crashAll(b, gavel, fleet, load, c.interval)
		})
	}
}

func crashAll(b *testing.B, gavel *controller, fleet *fleet, load *traffic, interval time.Duration) {
	if rolledBack := gavel.sample(b).ended; rolledBack > 0 {
		b.Fatalf("%.0f healthy rollouts have ended", rolledBack)
	}
	phase := delay - crashLead
	time.Sleep(time.Until(time.Now().Add(-phase).Truncate(interval).Add(interval + phase)))
	load.crash(time.Now())
	took := fleet.waitForWeight(b, load.services, 0)
	b.ReportMetric(took.Seconds(), "s-to-roll-back-all")
	b.ReportMetric(took.Seconds()/crashTarget.Seconds(), "of-2-scrapes+5s")
	b.ReportMetric(float64(gavel.memory(b).VmHWM)/mebibyte, "MiB-peak-of-all")
	b.ReportMetric(0, "ns/op")
}

func measure(b *testing.B, gavel *controller, fleet *fleet, metrics *store, experiments float64, interval time.Duration) {
	defer gavel.profile(b)()
	reads, samples, queries := fleet.reads(b), []sample{gavel.sample(b)}, metrics.queries.Load()
	for range *window / sampleEvery {
		time.Sleep(sampleEvery)
		samples = append(samples, gavel.sample(b))
	}
	queries, reads = metrics.queries.Load()-queries, fleet.reads(b)-reads
	first, last := samples[0], samples[len(samples)-1]
	elapsed := last.time.Sub(first.time)
	minutes, due := elapsed.Minutes(), experiments*elapsed.Seconds()/interval.Seconds()
	looks := last.looks - first.looks

	b.ReportMetric(looks/due, "looks/due")
	b.ReportMetric(100*(last.looksWithin[interval.Seconds()]-first.looksWithin[interval.Seconds()])/looks, "%-looks-under-an-interval-late")
	b.ReportMetric((last.lag-first.lag)/looks, "s-mean-lag")
	b.ReportMetric((last.cpu-first.cpu)/minutes, "CPU-s/min")
	b.ReportMetric((last.allocated-first.allocated)/minutes, "MiB-allocated/min")
	b.ReportMetric(reads/minutes, "API-reads/min")
	b.ReportMetric((last.gets-first.gets-reads)/minutes, "API-watches+other-gets/min")
	b.ReportMetric((last.writes-first.writes)/minutes/experiments, "writes/experiment/min")
	b.ReportMetric(float64(queries)/due, "queries/experiment/interval")

	var resident, own []float64
	for _, s := range samples {
		resident, own = append(resident, s.resident), append(own, s.resident-s.mapped)
	}
	half := len(resident) / 2
	b.ReportMetric(mean(resident), "MiB-mean")
	b.ReportMetric(slices.Max(resident), "MiB-max")
	b.ReportMetric(mean(own), "MiB-mean-less-program")
	// The kernel taking back pages of the program must not hide a leak.
	b.ReportMetric(mean(own[half:])/mean(own[:half]), "memory-late/early")
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

func noError(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
