package dashboard

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/gavel-judge/gavel/internal/steering"
)

// rootOf leads from a request's address to the dashboard's own.
func rootOf(r *http.Request) string {
	return "./" + strings.Repeat("../", strings.Count(r.URL.EscapedPath(), "/")-1)
}

func refuse(w http.ResponseWriter, r *http.Request, status int, title, problem string) {
	respond(w, r, status, page{Title: title, Root: rootOf(r), Problem: problem})
}

func cannotRead(w http.ResponseWriter, r *http.Request, err error) {
	refuse(w, r, http.StatusBadGateway, "Cannot read the cluster",
		"If the API server is down, no controller is judging, and all traffic stays where it is. The cause: "+err.Error())
}

func (s *Server) showOverview(w http.ResponseWriter, r *http.Request) {
	f, err := parseFilter(r.URL.Query())
	if err != nil {
		refuse(w, r, http.StatusBadRequest, "No such filter", err.Error())
		return
	}
	l, err := s.index.listing(r.Context())
	if err != nil {
		cannotRead(w, r, err)
		return
	}
	respond(w, r, http.StatusOK, overviewPage(l, f, s.source.Scope()))
}

func overviewPage(l *listing, f filter, scope Scope) page {
	o := overviewOf(l, f, scope)
	p := page{Title: "Rollouts", Cluster: scope.Cluster, Root: "./", Overview: o, Unattended: o.Unattended > 0, readAt: l.readAt}
	if o.Needy > 0 {
		p.Title = "(" + count(o.Needy) + ") Rollouts"
	}
	return p
}

func (s *Server) showExperiment(w http.ResponseWriter, r *http.Request) {
	s.showOne(w, r, steering.Experiment, func(key types.NamespacedName, from viewpoint) (page, error) {
		e, history, err := s.source.Evidence(r.Context(), key)
		if err != nil {
			return page{}, err
		}
		return experimentPage(viewOf(e, history, from)), nil
	})
}

func (s *Server) showAuto(w http.ResponseWriter, r *http.Request) {
	s.showOne(w, r, steering.AutoPromotion, func(key types.NamespacedName, from viewpoint) (page, error) {
		auto, runs, err := s.source.Releases(r.Context(), key)
		if err != nil {
			return page{}, err
		}
		view := autoViewOf(auto, runs, from)
		p := pageOf(&view.headline)
		p.Auto = view
		return p, nil
	})
}

func (s *Server) showOne(
	w http.ResponseWriter, r *http.Request, kind steering.Kind, read func(types.NamespacedName, viewpoint) (page, error),
) {
	key := types.NamespacedName{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}
	scope, now := s.source.Scope(), time.Now()
	absent := fmt.Sprintf("There is no %s %q in namespace %q.", kind, key.Name, key.Namespace)
	switch {
	case !scope.covers(key.Namespace):
		refuse(w, r, http.StatusNotFound, "Out of view", "This dashboard reads only "+scope.String()+".")
		return
	case len(validation.IsDNS1123Subdomain(key.Name))+len(validation.IsDNS1123Label(key.Namespace)) > 0:
		refuse(w, r, http.StatusNotFound, "No such "+string(kind), absent)
		return
	}
	switch p, err := read(key, viewpointOf(scope, now)); {
	case apierrors.IsNotFound(err):
		refuse(w, r, http.StatusNotFound, "No such "+string(kind), absent+" It may have been deleted, or cleared away as an old run.")
	case err != nil:
		cannotRead(w, r, err)
	default:
		p.Cluster, p.readAt = scope.Cluster, now
		respond(w, r, http.StatusOK, p)
	}
}

// showElse takes an address with a trailing slash, or one that is cut short, to the page that is meant.
// Its redirects are relative, as http.Redirect's are not, so that they hold behind a proxy that adds a path.
func showElse(w http.ResponseWriter, r *http.Request) {
	parts := strings.Split(strings.Trim(r.URL.EscapedPath(), "/"), "/")
	kind, plural := strings.CutSuffix(parts[0], "s")
	switch known := plural && (kind == "experiment" || kind == "autopromotion"); {
	case !known || len(parts) > 3:
		refuse(w, r, http.StatusNotFound, "No such page", "The dashboard has nothing at this address.")
		return
	case len(parts) == 3:
		w.Header().Set("Location", "../"+parts[2])
	default:
		query := url.Values{"kind": {kind}}
		if len(parts) == 2 {
			query.Set("namespace", parts[1])
		}
		w.Header().Set("Location", rootOf(r)+"?"+query.Encode())
	}
	w.WriteHeader(http.StatusFound)
}
