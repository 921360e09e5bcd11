// Package store sends queries to a Prometheus HTTP API, and accepts only whole answers.
package store

import (
	"bytes"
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

// expressTime is how long a query may keep an express slot. One that takes longer is sent again in an ordinary one.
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
		Transport: limitedTransport{options.Transport, options.MaxBytes},
		// The transport would add the credentials to a redirected request too.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}})
	if err != nil {
		return nil, err
	}
	return &Client{options, client, make(chan struct{}, options.Concurrency), make(chan struct{}, options.Express)}, nil
}

// Query evaluates an expression and calls each for every series, whose slices are then reused.
// After an error, what each has seen is no evidence.
func (c *Client) Query(ctx context.Context, query string, at time.Time, each func(Series)) error {
	for express := c.express; ; express = nil {
		slot, err := c.takeSlot(ctx, express)
		if err != nil {
			return err
		}
		timeout := c.options.Timeout
		if slot == express {
			timeout = min(timeout, expressTime)
		}
		err = c.query(ctx, timeout, query, at, each)
		<-slot
		if slot != express || ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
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

// query calls each only once the whole reply is there, so one that times out can be sent again.
func (c *Client) query(ctx context.Context, timeout time.Duration, query string, at time.Time, each func(Series)) error {
	limited, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	form := url.Values{
		"query": {query},
		"time":  {strconv.FormatFloat(float64(at.UnixMilli())/1000, 'f', 3, 64)},
	}
	maps.Copy(form, c.options.Parameters)
	body := bodies.Get().(*bytes.Buffer)
	defer bodies.Put(body)
	body.Reset()
	response, err := c.send(limited, http.MethodPost, form, body)
	if err == nil && refusesPost(response.status) {
		// A long query may not fit in a URL, and then the first refusal is the one to report.
		if again, err := c.send(limited, http.MethodGet, form, new(bytes.Buffer)); err == nil && reachedAPI(again.status) {
			response = again
		}
	}
	switch {
	case err == nil:
		err = c.interpret(response, each)
	case ctx.Err() == nil && limited.Err() != nil:
		err = fmt.Errorf("no answer from %s within %s: %w", c.options.URL, timeout, limited.Err())
	}
	return c.redact(err)
}

func refusesPost(status int) bool {
	return status == http.StatusForbidden || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented
}

func reachedAPI(status int) bool {
	return status == http.StatusOK || status == http.StatusBadRequest || status == http.StatusUnprocessableEntity
}

// response is what a server sent, read to its end.
type response struct {
	status   int
	location *url.URL
	body     []byte
}

func (c *Client) send(ctx context.Context, method string, form url.Values, body *bytes.Buffer) (response, error) {
	address := c.api.URL("/api/v1/query", nil)
	var content io.Reader
	if method == http.MethodPost {
		content = strings.NewReader(form.Encode())
	} else {
		address.RawQuery = form.Encode()
	}
	request, err := http.NewRequestWithContext(context.WithValue(ctx, bodyKey{}, body), method, address.String(), content)
	if err != nil {
		return response{}, err
	}
	if content != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	head, _, err := c.api.Do(request.Context(), request) //nolint:bodyclose // Do has read and closed it.
	if tooLong := new(http.MaxBytesError); errors.As(err, &tooLong) {
		return response{}, fmt.Errorf("%w: more than %d bytes; narrow the selector or raise max_reply_bytes", ErrTooLarge, tooLong.Limit)
	}
	if err != nil {
		return response{}, transportError(c.options.URL, err)
	}
	location, _ := head.Location() // most responses have none
	return response{head.StatusCode, location, body.Bytes()}, nil
}

// bodies are used again, since growing a new buffer for each reply was a third of all that the controller allocated.
var bodies = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// bodyKey holds the buffer for a request's reply in its context.
type bodyKey struct{}

// limitedTransport reads a reply of bounded size into the request's buffer.
type limitedTransport struct {
	next  http.RoundTripper
	limit int64
}

func (t limitedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body := request.Context().Value(bodyKey{}).(*bytes.Buffer)
	if _, err := body.ReadFrom(http.MaxBytesReader(nil, response.Body, t.limit)); err != nil {
		return nil, err
	}
	response.Body = http.NoBody
	return response, nil
}
