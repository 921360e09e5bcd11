package gates

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/experiments/outbound"
	"github.com/gavel-judge/gavel/experiments/rollout"
)

// fixture is a runner that is checked only when it wakes, and a server for its gates.
type fixture struct {
	*Runner
	t     *testing.T
	url   string
	exp   *v1alpha1.Experiment
	woken chan struct{}

	mu    sync.Mutex
	paths []string
}

func newFixture(t *testing.T, options Options, handler http.HandlerFunc) *fixture {
	f := &fixture{t: t, woken: make(chan struct{}, 1000)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		f.mu.Lock()
		f.paths = append(f.paths, r.URL.Path)
		f.mu.Unlock()
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	if options.Client == nil {
		options.Client = outbound.NewClient(outbound.OperatorPolicy(), nil)
	}
	options.Wake = func(types.NamespacedName) { f.woken <- struct{}{} }
	f.Runner, f.url = New(options), server.URL
	f.firstWait = time.Millisecond
	t.Cleanup(f.Close)
	f.exp = &v1alpha1.Experiment{ObjectMeta: metav1.ObjectMeta{Name: "reviews", Namespace: "shop", UID: "u"}}
	return f
}

func (f *fixture) until(point string, gates v1alpha1.Gates, outcome rollout.GateOutcome, message string) {
	f.t.Helper()
	for deadline := time.After(time.Minute); ; {
		// As in a controller, the context ends with the reconcile.
		ctx, cancel := context.WithCancel(f.t.Context())
		got := f.Check(ctx, f.exp, point, gates)
		cancel()
		if got.Outcome == outcome && strings.Contains(got.Message, message) {
			return
		}
		select {
		case <-f.woken:
		case <-deadline:
			f.t.Fatalf("got %v, want %s with %q", got, outcome, message)
		}
	}
}

func (f *fixture) wantCalls(want string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := strings.Join(f.paths, " "); got != want {
		f.t.Errorf("calls: got %q, want %q", got, want)
	}
}

func hang(_ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestGatesRunInOrderAndStopAtAFailure(t *testing.T) {
	f := newFixture(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/b" {
			http.Error(w, "2 tests failed", http.StatusInternalServerError)
		}
	})
	gates := v1alpha1.Gates{{Name: "a", URL: f.url + "/a"}, {Name: "b", URL: f.url + "/b"}, {Name: "c", URL: f.url + "/c"}}
	for range 2 {
		f.until("1", gates, rollout.GatesFailed, `gate "b" failed 3 times: HTTP 500: 2 tests failed`)
	}
	f.wantCalls("/a /b /b /b")
}

func TestAPassFromLastNightsWindowDoesNotCount(t *testing.T) {
	f := newFixture(t, Options{}, func(http.ResponseWriter, *http.Request) {})
	gates := v1alpha1.Gates{{Name: "ticket", URL: f.url + "/ticket"}}
	f.until("1", gates, rollout.GatesPassed, "")
	f.calls.Wait()
	f.runs["u"][0].touched = time.Now().Add(-shelfLife - time.Second)
	f.until("1", gates, rollout.GatesPassed, "")
	f.wantCalls("/ticket /ticket")
}

func TestAResultBelongsToItsPointAndGates(t *testing.T) {
	f := newFixture(t, Options{}, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	a, b := v1alpha1.Gates{{Name: "g", URL: f.url + "/a"}}, v1alpha1.Gates{{Name: "g", URL: f.url + "/b"}}
	f.until("1", a, rollout.GatesPassed, "")
	f.until("2", a, rollout.GatesPassed, "")
	f.until("1", a, rollout.GatesPassed, "")
	f.until("1", b, rollout.GatesPassed, "")
	f.wantCalls("/a /a /b")
	for _, point := range strings.Fields("3 4 5 6 7 8") {
		f.until(point, a, rollout.GatesPassed, "")
	}
	if kept := len(f.runs["u"]); kept != maxPoints {
		t.Errorf("%d results kept", kept)
	}
}

func TestWaitOutlastsTheAttempts(t *testing.T) {
	var calls atomic.Int32
	f := newFixture(t, Options{}, func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) < 6 {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	f.until("1", v1alpha1.Gates{{Name: "g", URL: f.url, Attempts: 1, OnFailure: "Wait"}}, rollout.GatesPassed, "")
}

func TestRetryAfterHoldsTheNextCall(t *testing.T) {
	f := newFixture(t, Options{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	for range 10 {
		f.until("1", v1alpha1.Gates{{Name: "g", URL: f.url}}, rollout.GatesPending, "HTTP 429 (attempt 1 of 3)")
		time.Sleep(5 * time.Millisecond)
	}
	f.wantCalls("/")
}

func TestAHangingGateTimesOut(t *testing.T) {
	f := newFixture(t, Options{}, hang)
	f.until("1", v1alpha1.Gates{{Name: "g", URL: f.url, Timeout: "50ms", Attempts: 1}}, rollout.GatesFailed, "failed: no answer within 50ms")
}

func TestForgetCancelsTheCall(t *testing.T) {
	f := newFixture(t, Options{}, hang)
	f.until("1", v1alpha1.Gates{{Name: "g", URL: f.url, Timeout: "1h"}}, rollout.GatesPending, "")
	f.Forget("u")
	f.calls.Wait()
	if len(f.runs) != 0 {
		t.Error("the run is still known")
	}
}

func TestAFaultInTheSetUpHoldsAndDoesNotFailTheCanary(t *testing.T) {
	var reads atomic.Int32
	var f *fixture
	secrets := func(_ context.Context, namespace, name string) (outbound.Secret, error) {
		if reads.Add(1) < 4 || namespace+"/"+name != "shop/ci" {
			return nil, errors.New("not found")
		}
		return outbound.Secret{"url": []byte(f.url), "token": []byte("sesame\n")}, nil
	}
	f = newFixture(t, Options{Secrets: secrets}, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer sesame" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	})
	gates := v1alpha1.Gates{{Name: "g", URL: f.url, Attempts: 1, SecretRef: &v1alpha1.SecretRef{Name: "ci"}}}
	f.until("1", gates, rollout.GatesBlocked, `it cannot be called: reading the Secret "ci": not found`)
	f.until("1", gates, rollout.GatesPassed, "")

	away := func(context.Context, string, netip.AddrPort) (bool, error) {
		return false, errors.New("the API server is away")
	}
	f = newFixture(t, Options{Client: outbound.NewClient(outbound.Policy{Services: away}, nil)}, hang)
	f.wantRefusal(v1alpha1.Gate{Name: "g", URL: f.url, Attempts: 1}, "could not be checked: the API server is away")
}

func TestAGateReachesItsOwnNamespacesServices(t *testing.T) {
	ofShop := func(_ context.Context, namespace string, _ netip.AddrPort) (bool, error) {
		return namespace == "shop", nil
	}
	client := outbound.NewClient(outbound.Policy{Services: ofShop}, nil)
	f := newFixture(t, Options{Client: client}, func(http.ResponseWriter, *http.Request) {})
	f.until("1", v1alpha1.Gates{{Name: "g", URL: f.url}}, rollout.GatesPassed, "")
}

func TestThePayloadExtendsFlaggers(t *testing.T) {
	type seen struct {
		Name, Namespace, Phase, Checksum string
		Metadata                         map[string]string
		Gate, Canary                     string
		Weight                           float64
	}
	received := make(chan seen, 1)
	f := newFixture(t, Options{}, func(w http.ResponseWriter, r *http.Request) {
		var got seen
		if err := json.NewDecoder(r.Body).Decode(&got); err != nil {
			t.Error(err)
		}
		received <- got
		w.WriteHeader(http.StatusAccepted)
	})
	canary := v1alpha1.Backend{Version: v1alpha1.Version{Version: "v2"}}
	f.exp.Status = v1alpha1.ExperimentStatus{Phase: v1alpha1.Progressing, Weight: 30, Run: &v1alpha1.Run{ID: "f", Canary: canary}}
	metadata := map[string]string{"type": "cmd", "cmd": "hey -z 1m http://reviews.shop/"}
	f.until("1", v1alpha1.Gates{{Name: "load", URL: f.url, Metadata: metadata}}, rollout.GatesPassed, "")
	if diff := cmp.Diff(seen{"reviews", "shop", "Progressing", "f", metadata, "load", "v2", 30}, <-received); diff != "" {
		t.Error(diff)
	}
}

func TestACredentialGoesOnlyToItsSecretsAddress(t *testing.T) {
	const key = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw"
	for name, c := range map[string]struct {
		// In these addresses, ~ stands for the server's.
		secretURL, token, signingKey, gateURL string
		refusal                               string
	}{
		"a token with no address":   {"", "sesame", "", "~/gate", "has no url"},
		"a key with no address":     {"", "", key, "~/gate", "has no url"},
		"another path":              {"~/theirs", "sesame", "", "~/gate", "differs"},
		"a path below":              {"~/", "", key, "~/gate", "differs"},
		"another query":             {"~/gate", "sesame", "", "~/gate?to=me", "differs"},
		"the same address":          {"~/gate", "sesame", key, "~/gate", ""},
		"the Secret's address only": {"~/gate", "sesame", "", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			secret := outbound.Secret{"token": []byte(c.token), "signingKey": []byte(c.signingKey)}
			secrets := func(context.Context, string, string) (outbound.Secret, error) { return secret, nil }
			f := newFixture(t, Options{Secrets: secrets}, func(_ http.ResponseWriter, r *http.Request) {
				if c.refusal != "" || r.Header.Get("Authorization") != "Bearer sesame" {
					t.Errorf("called with %v", r.Header)
				}
			})
			secret["url"] = []byte(strings.Replace(c.secretURL, "~", f.url, 1))
			gate := v1alpha1.Gate{Name: "g", URL: strings.Replace(c.gateURL, "~", f.url, 1)}
			gate.SecretRef = &v1alpha1.SecretRef{Name: "ci"}
			f.wantRefusal(gate, c.refusal)
		})
	}
}

func TestByDefaultNoLoopbackAddressIsCalled(t *testing.T) {
	client := outbound.NewClient(outbound.Policy{}, nil)
	f := newFixture(t, Options{Client: client}, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "internal page", http.StatusForbidden)
	})
	f.wantRefusal(v1alpha1.Gate{Name: "g", URL: f.url}, "--webhook-allow")
}

// wantRefusal requires a gate to hold the rollout without a call, or given no words, to pass at /gate.
func (f *fixture) wantRefusal(gate v1alpha1.Gate, words string) {
	f.t.Helper()
	f.Check(f.t.Context(), f.exp, "1", v1alpha1.Gates{gate})
	<-f.woken
	got := f.Check(f.t.Context(), f.exp, "1", v1alpha1.Gates{gate})
	if (got.Outcome == rollout.GatesBlocked) != (words != "") || !strings.Contains(got.Message, words) {
		f.t.Errorf("got %+v, want %q", got, words)
	}
	if words == "" {
		f.wantCalls("/gate")
	} else {
		f.wantCalls("")
	}
}

func TestAPolicysGateShowsNoMetadataAndHoldsOnceItIsLost(t *testing.T) {
	f := newFixture(t, Options{}, func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "the key hidden-key has expired", http.StatusForbidden)
	})
	gate := v1alpha1.Gate{Name: "a", URL: f.url + "/a", Origin: "gavel", Attempts: 1}
	gate.Metadata = map[string]string{"key": "hidden-key"}
	f.until("1", v1alpha1.Gates{gate}, rollout.GatesFailed, "the key *** has expired")
	gate.URL = v1alpha1.Withheld
	f.until("2", v1alpha1.Gates{gate}, rollout.GatesBlocked, "its RolloutPolicy no longer has it")
	f.wantCalls("/a")
}
