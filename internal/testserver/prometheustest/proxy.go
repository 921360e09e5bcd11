package prometheustest

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"testing"
)

// Proxy returns a handler that passes requests on to the server at an address.
func Proxy(t testing.TB, address string) http.Handler {
	t.Helper()
	target, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Otherwise a quick answer closes the query's body while it is still being read, which cuts the answer short.
		// Only a recorder refuses this, and it closes nothing.
		_ = http.NewResponseController(w).EnableFullDuplex()
		proxy.ServeHTTP(w, r)
	})
}
