// Package store sends queries to a Prometheus HTTP API, and accepts only whole answers.
package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/api"
)

// expressTime is how long a query in an express slot may wait for its answer. One that takes longer is sent again in an ordinary one.
const expressTime = time.Second

// Options say how to reach a store and how much to accept from it.
type Options struct {
	// URL is the base of the API. It holds no credentials.
	URL       string
	Transport http.RoundTripper
	// Parameters go with every query.
	Parameters url.Values
	Timeout    time.Duration
	MaxSeries  int
	MaxBytes   int64
	// Concurrency is the most requests that this client has open at once.
	Concurrency int
	// Express is how many more may be open if they are quick, so that slow queries cannot hold up all others.
	Express int
	// Secrets returns text that must never appear in an error. It may be nil.
	Secrets func() []string
}

// Client queries one store. It is safe for concurrent use.
type Client struct {
	options        Options
	api            api.Client
	slots, express chan struct{}
}

// New returns a client. It does no I/O.
func New(options Options) (*Client, error) {
	client, err := api.NewClient(api.Config{Address: options.URL, Client: &http.Client{
		Transport: streamingTransport{options.Transport},
		// The transport would add the credentials to a redirected request too.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, err
	}
	return &Client{options, client, make(chan struct{}, options.Concurrency), make(chan struct{}, options.Express)}, nil
}

// Query evaluates an expression and calls each for every series as it arrives, whose slices are then reused.
// After an error, what each has seen is no evidence.
func (c *Client) Query(ctx context.Context, query string, at time.Time, each func(Series)) error {
	form := url.Values{
		"query": {query},
		"time":  {strconv.FormatFloat(float64(at.UnixMilli())/1000, 'f', 3, 64)},
	}
	maps.Copy(form, c.options.Parameters)
	for express := c.express; ; express = nil {
		slot, err := c.takeSlot(ctx, express)
		if err != nil {
			return err
		}
		inTime := true
		if slot == express {
			inTime, err = c.queryExpress(ctx, form, each)
		} else {
			err = c.query(ctx, form, each)
		}
		<-slot
		if inTime {
			return err
		}
	}
}

// takeSlot prefers an ordinary slot. Express may be nil.
func (c *Client) takeSlot(ctx context.Context, express chan struct{}) (chan struct{}, error) {
	select {
	case c.slots <- struct{}{}:
		return c.slots, nil
	default:
	}
	select {
	case c.slots <- struct{}{}:
		return c.slots, nil
	case express <- struct{}{}:
		return express, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for other queries to end: %w", ctx.Err())
	}
}

// queryExpress gives up on an answer that does not begin in time. Each has then seen none of it, so the query can be sent again.
func (c *Client) queryExpress(ctx context.Context, form url.Values, each func(Series)) (inTime bool, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	began := sync.OnceValue(time.AfterFunc(expressTime, cancel).Stop)
	err = c.query(ctx, form, func(s Series) {
		if began() {
			each(s)
		}
	})
	return began(), err
}

func (c *Client) query(ctx context.Context, form url.Values, each func(Series)) error {
	limited, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	status, err := c.send(limited, http.MethodPost, form, each)
	if refusesPost(status) {
		// A long query may not fit in a URL, and then the first refusal is the one to report.
		if status, again := c.send(limited, http.MethodGet, form, each); reachedAPI(status) {
			err = again
		}
	}
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		err = fmt.Errorf("no answer from %s within %s: %w", c.options.URL, c.options.Timeout, limited.Err())
	}
	return c.redact(err)
}

func refusesPost(status int) bool {
	return status == http.StatusForbidden || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented
}

func reachedAPI(status int) bool {
	return status == http.StatusOK || status == http.StatusBadRequest || status == http.StatusUnprocessableEntity
}

// send returns the response's status, or zero if there was none.
func (c *Client) send(ctx context.Context, method string, form url.Values, each func(Series)) (status int, fault error) {
	address := c.api.URL("/api/v1/query", nil)
	var content io.Reader
	if method == http.MethodPost {
		content = strings.NewReader(form.Encode())
	} else {
		address.RawQuery = form.Encode()
	}
	ctx = context.WithValue(ctx, consumerKey{}, consumer(func(response *http.Response) {
		status, fault = response.StatusCode, c.receive(response, each)
	}))
	request, err := http.NewRequestWithContext(ctx, method, address.String(), content)
	if err != nil {
		return 0, err
	}
	if content != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	if _, _, err := c.api.Do(ctx, request); err != nil { //nolint:bodyclose // The transport has closed it.
		return 0, transportError(c.options.URL, err)
	}
	return status, fault
}

// receive puts a fault in reading the body before what that made of the answer.
func (c *Client) receive(response *http.Response, each func(Series)) error {
	body := newScanner(http.MaxBytesReader(nil, response.Body, c.options.MaxBytes), windowSize)
	err := c.interpret(response, body, each)
	if tooLong := new(http.MaxBytesError); errors.As(body.ended, &tooLong) {
		return fmt.Errorf("%w: more than %d bytes; narrow the selector or raise max_reply_bytes", ErrTooLarge, tooLong.Limit)
	}
	if body.ended != nil && !errors.Is(body.ended, io.EOF) {
		return transportError(c.options.URL, body.ended)
	}
	return err
}

// consumer reads a response. A request carries it in its context, under consumerKey.
type (
	consumer    func(*http.Response)
	consumerKey struct{}
)

// streamingTransport hands a response to its consumer, since the API client would read all of it into memory.
type streamingTransport struct{ next http.RoundTripper }

func (t streamingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	request.Context().Value(consumerKey{}).(consumer)(response)
	response.Body = http.NoBody
	return response, nil
}
