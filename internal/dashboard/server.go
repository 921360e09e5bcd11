package dashboard

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

const (
	// DefaultAddress is on loopback, since the dashboard has no login.
	DefaultAddress = "127.0.0.1:8686"

	policy = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; " +
		"base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
	// readTimeout lets a slow cluster answer, and keeps a stalled browser from holding a connection. Chosen.
	readTimeout = 20 * time.Second
)

// Server is a dashboard that has its port.
type Server struct {
	// PublicURL is where a proxy in front of the dashboard is reached, if there is one.
	PublicURL string

	listener net.Listener
	source   Source
	index    index
}

// Listen takes an address such as 127.0.0.1:8686. Port 0 stands for any that is free.
func Listen(address string, source Source) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	return &Server{listener: listener, source: source, index: index{source: source}}, nil
}

// URL is where a browser on this machine finds the dashboard.
func (s *Server) URL() string {
	address := *s.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return "http://" + address.String() + "/"
}

// Private reports whether only this machine can connect.
func (s *Server) Private() bool { return s.listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

// Serve answers until the context ends.
func (s *Server) Serve(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", s.showOverview)
	mux.HandleFunc("GET /experiments/{namespace}/{name}", s.showExperiment)
	mux.HandleFunc("GET /autopromotions/{namespace}/{name}", s.showAuto)
	mux.HandleFunc("GET /", showElse)
	mux.HandleFunc("GET /assets/{file}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "assets/"+r.PathValue("file"))
	})
	server := &http.Server{
		Handler: s.guard(mux), ReadTimeout: readTimeout, WriteTimeout: 3 * readTimeout, IdleTimeout: time.Minute, MaxHeaderBytes: 64 << 10,
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // Nothing is being written that could be lost.
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "private, no-cache")
		if s.Private() && !s.expects(r.Host) {
			const why = "This dashboard listens on loopback, and answers only to localhost and to the host of --dashboard-url."
			http.Error(w, why, http.StatusForbidden)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), readTimeout)
		defer cancel()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// expects keeps a web site from reading the dashboard by pointing its own name at 127.0.0.1.
func (s *Server) expects(hostAndPort string) bool {
	host := (&url.URL{Host: hostAndPort}).Hostname()
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost") {
		return true
	}
	public, err := url.Parse(s.PublicURL)
	return err == nil && host != "" && strings.EqualFold(host, public.Hostname())
}

// respond sends a page that has not changed as 304, since an open page asks again and again.
func respond(w http.ResponseWriter, r *http.Request, status int, p page) {
	var body bytes.Buffer
	if err := pages.ExecuteTemplate(&body, "page", p); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if !p.readAt.IsZero() {
		// In the page, the age would change it each time.
		w.Header().Set("Gavel-Data-Age", fmt.Sprint(time.Since(p.readAt).Milliseconds()))
	}
	if status != http.StatusOK {
		w.WriteHeader(status)
		_, _ = body.WriteTo(w) // The reader may have left.
		return
	}
	sum := sha256.Sum256(body.Bytes())
	w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sum[:12]))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(body.Bytes()))
}
