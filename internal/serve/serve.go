// Package serve answers Argo Rollouts, Flagger and Kayenta over HTTP, each in the way that it reads. It moves no traffic.
package serve

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/go-logr/logr"

	"github.com/gavel-judge/gavel/experiments/spec"
	"github.com/gavel-judge/gavel/internal/advice"
	"github.com/gavel-judge/gavel/internal/kayenta"
)

const (
	mostQuestionBytes = 64 << 10
	mostKayentaBytes  = 32 << 20
	// mostAtOnce bounds the memory and the queries that callers can cause. Others wait their turn.
	mostAtOnce = 8
	// Timeout bounds the work on one request.
	Timeout = 50 * time.Second
)

// Server answers the callers.
type Server struct {
	// Adviser is nil without a metrics store, which leaves only Kayenta's endpoint.
	Adviser *advice.Adviser
	// Rules are those that a caller may name. Callers cannot send queries or addresses of their own.
	Rules map[string]*spec.Rules
	// Token is what callers must show. Without one, only requests addressed to loopback are answered.
	Token string
	Log   logr.Logger
}

// reply is a status and the value to send as JSON.
type reply struct {
	status int
	body   any
}

func refusal(status int, err error) reply {
	return reply{status, struct {
		Error string `json:"error"`
	}{err.Error()}}
}

// Handler routes the endpoints.
func (s *Server) Handler() http.Handler {
	turns := make(chan struct{}, mostAtOnce)
	mux := http.NewServeMux()
	handle := func(path string, mostBytes int64, answer func(context.Context, []byte) reply) {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(w, r.Body, mostBytes)
			out := s.admit(r, turns, answer)
			if out.status == http.StatusUnauthorized {
				w.Header().Set("WWW-Authenticate", "Bearer")
			}
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(out.status)
			if err := json.NewEncoder(w).Encode(out.body); err != nil {
				s.Log.Error(err, "The answer was not delivered", "path", path)
			}
		})
	}
	handle("/judge", mostKayentaBytes, s.kayenta)
	handle("/argo", mostQuestionBytes, s.argo)
	for _, h := range []hook{confirmIncrease, confirmPromotion, rollback} {
		handle("/flagger/"+string(h), mostQuestionBytes, func(ctx context.Context, body []byte) reply { return s.flagger(ctx, h, body) })
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	return mux
}

func (s *Server) admit(r *http.Request, turns chan struct{}, answer func(context.Context, []byte) reply) (out reply) {
	defer func() {
		// Flagger drops the body of an answer, so the log is where its users learn what is wrong.
		if _, judged := out.body.(advice.Answer); !judged && out.status != http.StatusOK {
			s.Log.Info("Refused", "path", r.URL.Path, "status", out.status, "answer", out.body)
		}
	}()
	if err := s.authorize(r); err != nil {
		return refusal(http.StatusUnauthorized, err)
	}
	ctx, cancel := context.WithTimeout(r.Context(), Timeout)
	defer cancel()
	select {
	case turns <- struct{}{}:
		defer func() { <-turns }()
	case <-ctx.Done():
		return refusal(http.StatusServiceUnavailable, errors.New("too many requests are being answered"))
	}
	body, err := io.ReadAll(r.Body)
	if tooLong, is := errors.AsType[*http.MaxBytesError](err); is {
		return refusal(http.StatusRequestEntityTooLarge, fmt.Errorf("the body is longer than the limit of %d KiB", tooLong.Limit>>10))
	} else if err != nil {
		return refusal(http.StatusBadRequest, err)
	}
	return answer(ctx, body)
}

func (s *Server) authorize(r *http.Request) error {
	if s.Token == "" {
		// A web page can reach loopback under a name of its own.
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = strings.Trim(r.Host, "[]")
		}
		if !IsLoopback(host) {
			return errors.New("without a token, only requests to localhost are answered")
		}
		return nil
	}
	// Flagger sends no headers of the user's, but it sends a password that is in the URL.
	_, shown, isBasic := r.BasicAuth()
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); !isBasic && strings.EqualFold(scheme, "Bearer") {
		shown = token
	}
	if got, want := sha256.Sum256([]byte(shown)), sha256.Sum256([]byte(s.Token)); subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return errors.New("send the token as a bearer token, or as the password in the URL")
	}
	return nil
}

// IsLoopback reports whether a host is this machine's alone.
func IsLoopback(host string) bool {
	return strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback()
}

func (s *Server) kayenta(_ context.Context, body []byte) reply {
	request, err := kayenta.Parse(body)
	if err != nil {
		return refusal(http.StatusBadRequest, err)
	}
	result, err := request.Judge()
	if err != nil {
		return refusal(http.StatusBadRequest, err)
	}
	s.Log.Info("Judged", "caller", "kayenta", "outcome", result.Score.Label, "score", result.Score.Value, "warnings", request.Warnings())
	return reply{http.StatusOK, result}
}

func (s *Server) logAnswer(caller string, q advice.Question, a advice.Answer) {
	s.Log.Info("Judged", "caller", caller, "namespace", q.Query.Namespace, "service", q.Query.Service, "outcome", a.Outcome, "message", a.Message)
}
