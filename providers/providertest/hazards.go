package providertest

import (
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/judge"
	"github.com/gavel-judge/gavel/providers"
)

// addsUpAnySpans catches a store that rounds the two ends of a span differently, or coarsens a long one's points.
func addsUpAnySpans(s service) {
	const samples, quiet = 4 * int(time.Hour/Step), 4
	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float64, samples)
	for i := quiet; i < samples; i++ {
		if values[i] = values[i-1]; i < samples-quiet {
			values[i] += float64(1 + random.IntN(1000))
		}
	}
	s.Load(Series{Version: s.Query.Baseline.Name, Instance: "a", Start: s.start, Values: values})
	first, last := s.at(1).Add(time.Second), s.at(samples-3).Add(-4*time.Second)
	for _, cuts := range []int{0, 1, 5} {
		times := []time.Time{first, last}
		for range cuts {
			at := first.Add(time.Duration(random.Int64N(int64(last.Sub(first) - time.Minute))))
			times = append(times, at, at.Add(time.Second+time.Duration(random.Int64N(int64(2*Step)))))
		}
		slices.SortFunc(times, time.Time.Compare)
		var total float64
		for i := range times[1:] {
			metrics, err := s.read(times[i], times[i+1])
			if err != nil {
				s.t.Fatalf("from %v to %v: %v", times[i], times[i+1], err)
			}
			total += judge.ErrorRate.Size(metrics[s.Query.Metrics[0].Name].Baseline...)
		}
		if want := values[samples-1]; total != want {
			s.t.Errorf("the spans between %v have %v requests, want %v", times, total, want)
		}
	}
}

// loadTwenty gives the baseline 20 requests in the first step.
func (s service) loadTwenty() judge.Samples {
	s.Load(Series{Version: s.Query.Baseline.Name, Instance: "a", Start: s.start, Values: []float64{10, 30}})
	return judge.Samples{Baseline: []judge.Sample{{Instance: "a", Total: 20}}}
}

func keepsToItsNamespace(s service) {
	s.Load(Series{Version: s.Query.Canary.Name, Instance: "b", Start: s.start, Values: []float64{1, 8}, Foreign: true})
	s.expect(0, 1, s.loadTwenty())
}

func takesNamesAsText(s service) {
	s.Load(Series{Version: "v22", Instance: "b", Start: s.start, Values: []float64{1, 8}})
	want := s.loadTwenty()
	for _, name := range []string{"v2*", "v2.*", "v2|v22", `x"} or {a="`, "x OR version:v22", "x},sum:y{*"} {
		s.Query.Canary.Name = name
		s.expect(0, 1, want)
	}
}

// refusesBrokenAnswers puts a proxy in front of the store that spoils each answer.
func refusesBrokenAnswers(s service) {
	s.loadTwenty()
	target, err := url.Parse(s.URL)
	if err != nil {
		s.t.Fatal(err)
	}
	store := httputil.NewSingleHostReverseProxy(target)
	withStatus := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "{}", code) }
	}
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		kind   error
	}{
		"forbidden":    {withStatus(http.StatusForbidden), providers.ErrAuthentication},
		"rate limited": {withStatus(http.StatusTooManyRequests), nil},
		"failing":      {withStatus(http.StatusBadGateway), nil},
		"empty":        {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", "application/json") }, nil},
		"cut short": {func(w http.ResponseWriter, r *http.Request) {
			whole := httptest.NewRecorder()
			r.Header.Del("Accept-Encoding")
			store.ServeHTTP(whole, r)
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.CopyN(w, whole.Body, int64(whole.Body.Len()*3/4)) // The reader may have gone.
		}, nil},
	} {
		proxy := httptest.NewServer(c.answer)
		s.provider = s.Connect(proxy.URL)
		metrics, err := s.read(s.at(0), s.at(1))
		proxy.Close()
		if err == nil || errors.Is(err, providers.ErrBadQuery) || c.kind != nil && !errors.Is(err, c.kind) {
			s.t.Errorf("%s: got %+v and %v, want an error that is worth asking again", name, metrics, err)
		}
	}
}
