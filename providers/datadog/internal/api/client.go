// Package api asks Datadog for points, within its rate limits, and refuses an answer that may lack some.
package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/DataDog/datadog-api-client-go/v2/api/datadog"
	"github.com/DataDog/datadog-api-client-go/v2/api/datadogV1"

	"github.com/gavel-judge/gavel/providers"
)

// ErrTooLarge is an answer beyond Options.MaxBytes.
var ErrTooLarge = errors.New("answer too large")

// Keys are the two secrets that a query needs.
type Keys struct{ API, Application string }

// Options say how to reach Datadog.
type Options struct {
	URL string
	// Keys is called for every request, so that they can be rotated.
	Keys     func() (Keys, error)
	Timeout  time.Duration
	MaxBytes int64
	// Reserve is the share of each rate limit that this client leaves to others.
	Reserve float64
	Now     func() time.Time
}

// Client is safe for concurrent use.
type Client struct {
	options Options
	metrics *datadogV1.MetricsApi
	// Datadog limits each endpoint apart.
	queries, metadata *limiter
}

// Sites lists Datadog's sites, such as datadoghq.eu.
func Sites() []string { return datadog.NewConfiguration().Servers[0].Variables["site"].EnumValues }

// New returns a client that knows no address but that of the options.
func New(o Options) *Client {
	config := datadog.NewConfiguration()
	config.Servers, config.OperationServers = datadog.ServerConfigurations{{URL: o.URL}}, nil
	config.HTTPClient = &http.Client{
		Transport: boundedTransport(o.MaxBytes), Timeout: o.Timeout,
		// The keys would go along.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return &Client{
		options: o, metrics: datadogV1.NewMetricsApi(datadog.NewAPIClient(config)),
		queries: newLimiter(o), metadata: newLimiter(o),
	}
}

// Type returns a metric's type, such as count or gauge, and whether Datadog knows the metric.
func (c *Client) Type(ctx context.Context, tenant, metric string) (kind string, known bool, err error) {
	err = c.call(ctx, c.metadata, tenant, func(ctx context.Context) (*http.Response, error) {
		metadata, response, err := c.metrics.GetMetricMetadata(ctx, metric)
		if response != nil && response.StatusCode == http.StatusNotFound {
			return response, nil
		}
		kind, known = metadata.GetType(), true
		return response, err
	})
	return kind, known, err
}

// call sends one request on a tenant's part of a limit. Its errors hold no key.
func (c *Client) call(
	ctx context.Context, limit *limiter, tenant string, send func(context.Context) (*http.Response, error),
) error {
	keys, err := c.options.Keys()
	if err != nil {
		return fmt.Errorf("%w: %w", providers.ErrAuthentication, err)
	}
	done, err := limit.admit(ctx, tenant)
	if err != nil {
		return err
	}
	defer done()
	response, err := send(context.WithValue(ctx, datadog.ContextAPIKeys, map[string]datadog.APIKey{
		"apiKeyAuth": {Key: keys.API}, "appKeyAuth": {Key: keys.Application},
	}))
	if response != nil {
		defer response.Body.Close()
		if limited := limit.learn(response); limited != nil {
			return limited
		}
	}
	if err == nil {
		return nil
	}
	return explain(response, err, keys)
}

// boundedTransport cuts off a reply beyond so many bytes, since the makers' client reads all of it into memory.
type boundedTransport int64

func (limit boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := http.DefaultTransport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, int64(limit))
	}
	return response, err
}

// refusal is a fault that Datadog reports in an answer with status 200.
type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }

// explain names the kind of a failure, and repeats only a little of Datadog's words.
func explain(response *http.Response, err error, keys Keys) error {
	words := func(text string) string {
		text = strings.NewReplacer(keys.API, "<secret>", keys.Application, "<secret>").Replace(text)
		return fmt.Sprintf("%.300s", strings.Join(strings.Fields(text), " "))
	}
	if r, is := errors.AsType[refusal](err); is {
		return fmt.Errorf("%w: %s", r.kind, words(r.text))
	}
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		return fmt.Errorf("%w: it has more than max_reply_bytes, which is %d", ErrTooLarge, tooLarge.Limit)
	}
	if response == nil {
		// The outer error repeats the whole query.
		if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		return fmt.Errorf("asking Datadog: %w", err)
	}
	said := fmt.Sprintf("Datadog answered %d", response.StatusCode)
	if generic, is := errors.AsType[datadog.GenericOpenAPIError](err); is {
		if model, is := generic.Model().(datadogV1.APIErrorResponse); is {
			said += ": " + words(strings.Join(model.Errors, "; "))
		}
	}
	switch code := response.StatusCode; {
	case code == http.StatusUnauthorized, code == http.StatusForbidden, code/100 == 3:
		return fmt.Errorf("%w: %s; check the site, both keys, and the scopes timeseries_query and metrics_read",
			providers.ErrAuthentication, said)
	case code == http.StatusBadRequest, code == http.StatusRequestURITooLong:
		return fmt.Errorf("%w: %s", providers.ErrBadQuery, said)
	case code == http.StatusOK && errors.Is(err, io.ErrUnexpectedEOF):
		return fmt.Errorf("%w: Datadog's answer was cut short", providers.ErrPartial)
	case code == http.StatusOK:
		return fmt.Errorf("%w: Datadog's answer cannot be read: %s", providers.ErrPartial, words(err.Error()))
	}
	return errors.New(said)
}
