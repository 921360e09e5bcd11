// Package store sends queries to a Prometheus HTTP API, and accepts only whole answers.
package store

import (
	"bufio"
	"cmp"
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
	"sync/atomic"
	"time"
)

// lingerTime is how long an abandoned query keeps its place while the store has not ended it.
// It is Prometheus's default limit on a query, after which a connection that is still silent may be dead.
const lingerTime = 2 * time.Minute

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
	// Slow is how many of them may be queries that were slow the last time, and Namespace is one namespace's part.
	// Either is all of them if it is zero.
	Slow      int
	Namespace Share
	// Linger keeps an abandoned query's place until the store has ended it.
	Linger bool
	// Secrets returns text that must never appear in an error. It may be nil.
	Secrets func() []string
}

// Client queries one store. It is safe for concurrent use.
type Client struct {
	options   Options
	http      *http.Client
	budget    *budget
	namespace string
	// shortUntil is the time, in Unix seconds, up to which the store gets only short queries.
	shortUntil *atomic.Int64
}

// New returns a client. It does no I/O.
func New(options Options) *Client {
	client := &http.Client{
		Transport: options.Transport,
		// The transport would add the credentials to a redirected request too.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	all := Share{options.Concurrency, cmp.Or(options.Slow, options.Concurrency)}
	budget := newBudget(all, cmp.Or(options.Namespace, all))
	return &Client{options: options, http: client, budget: budget, shortUntil: new(atomic.Int64)}
}

// For returns a client whose queries count against a namespace's budget.
func (c *Client) For(namespace string) *Client {
	scoped := *c
	scoped.namespace = namespace
	return &scoped
}

// Query evaluates an expression and calls each for every series as it arrives, whose slices are then reused.
// After an error, what each has seen is no evidence.
func (c *Client) Query(ctx context.Context, query string, at time.Time, each func(Series)) error {
	leave, err := c.budget.admit(ctx, c.namespace, query)
	if err != nil {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, c.options.Timeout)
	defer cancel()
	deadline, _ := limited.Deadline()
	form := url.Values{
		"query": {query},
		"time":  {seconds(at.UnixMilli())},
		// Rounding up lets the caller's own deadline come first.
		"timeout": {seconds(max(0, time.Until(deadline).Milliseconds()) + 1)},
	}
	maps.Copy(form, c.options.Parameters)
	if c.options.Linger {
		err = c.seeThrough(limited, form, each, leave)
	} else {
		err = c.query(limited, form, each)
		leave(err == nil)
	}
	if err != nil && time.Now().After(deadline) {
		<-limited.Done() // on a busy machine the store's timeout may be heard first, and callers go by their own
	}
	if err != nil && ctx.Err() == nil && limited.Err() != nil {
		err = fmt.Errorf("no answer from %s within %s: %w", c.options.URL, c.options.Timeout, limited.Err())
	}
	return c.redact(err)
}

func seconds(milliseconds int64) string {
	return strconv.FormatFloat(float64(milliseconds)/1000, 'f', 3, 64)
}

// seeThrough returns when the caller gives up, but leaves the budget only when the store answers.
// A store may be unable to interrupt a query, and asking again would then fill it with copies.
func (c *Client) seeThrough(ctx context.Context, form url.Values, each func(Series), leave func(answered bool)) error {
	lasting, drop := context.WithCancel(context.WithoutCancel(ctx))
	var delivering sync.Mutex
	done := make(chan error, 1)
	go func() {
		defer drop()
		err := c.query(lasting, form, func(s Series) {
			delivering.Lock()
			defer delivering.Unlock()
			if ctx.Err() != nil {
				drop() // the store has done its work
			} else {
				each(s)
			}
		})
		leave(err == nil)
		done <- err
	}()
	select {
	case err := <-done:
		return cmp.Or(ctx.Err(), err)
	case <-ctx.Done():
		time.AfterFunc(lingerTime, drop)
		delivering.Lock() // so that each is not running on return
		defer delivering.Unlock()
		return fmt.Errorf("%s: %w", c.options.URL, ctx.Err())
	}
}

func (c *Client) query(ctx context.Context, form url.Values, each func(Series)) error {
	status, err := c.send(ctx, http.MethodPost, form, each)
	if refusesPost(status) {
		// A long query may not fit in a URL, and then the first refusal is the one to report.
		if status, again := c.send(ctx, http.MethodGet, form, each); reachedAPI(status) {
			err = again
		}
	}
	return err
}

func refusesPost(status int) bool {
	return status == http.StatusForbidden || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented
}

func reachedAPI(status int) bool {
	return status == http.StatusOK || status == http.StatusBadRequest || status == http.StatusUnprocessableEntity
}

// send returns the response's status, or zero if there was none.
func (c *Client) send(ctx context.Context, method string, form url.Values, each func(Series)) (int, error) {
	address, content := strings.TrimRight(c.options.URL, "/")+"/api/v1/query", form.Encode()
	if method == http.MethodGet {
		address, content = address+"?"+content, ""
	}
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(content))
	if err != nil {
		return 0, transportError(c.options.URL, err)
	}
	if method == http.MethodPost {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	response, err := c.http.Do(request)
	if err != nil {
		return 0, transportError(c.options.URL, err)
	}
	defer response.Body.Close()
	return response.StatusCode, c.receive(response, each)
}

// receive puts a fault in reading the body before what that made of the answer.
func (c *Client) receive(response *http.Response, each func(Series)) error {
	// A MaxBytesReader repeats its first error, so an empty read tells how the body ended.
	body := http.MaxBytesReader(nil, response.Body, c.options.MaxBytes)
	err := c.interpret(response, bufio.NewReader(body), each)
	_, fault := body.Read(nil)
	if _, tooLong := errors.AsType[*http.MaxBytesError](fault); tooLong {
		return fmt.Errorf("%w: more than %d bytes; narrow the selector or raise max_reply_bytes",
			ErrTooLarge, c.options.MaxBytes)
	}
	if fault != nil && !errors.Is(fault, io.EOF) {
		return transportError(c.options.URL, fault)
	}
	return err
}
