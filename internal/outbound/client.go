// Package outbound posts to the addresses that Experiments name.
//
// Those are chosen by tenants, so a request carries only the credentials that came
// with its address, follows no redirect, and is checked against a Policy as it dials.
// An address can itself be a secret, so no error holds any part of one.
package outbound

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"syscall"
	"time"
)

const maxReply = 64 << 10

// Client posts JSON under a Policy.
type Client struct {
	policy          Policy
	proxy           Proxy
	direct, proxied *http.Transport
}

// Proxy picks the proxy for a request, or none, as http.ProxyFromEnvironment does.
type Proxy func(*http.Request) (*url.URL, error)

// NewClient returns a client. The proxy may be nil. A proxy resolves names itself,
// so for requests through one the policy sees only the host as it is written.
func NewClient(policy Policy, proxy Proxy) *Client {
	c := &Client{policy: policy, proxy: proxy, direct: newTransport(), proxied: newTransport()}
	c.direct.DialContext = c.dial
	c.proxied.Proxy = proxy
	return c
}

func newTransport() *http.Transport {
	return &http.Transport{
		MaxIdleConns:           32,
		IdleConnTimeout:        30 * time.Second,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: maxReply,
	}
}

// dial checks each address just before connecting to it, so a name cannot resolve differently in between.
func (c *Client) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, err
	}
	if len(c.policy.ranges) == 0 {
		if err := c.policy.checkUnresolved(host); err != nil {
			return nil, err
		}
	}
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		resolved, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return c.policy.Check(host, resolved.Addr())
	}}
	return dialer.DialContext(ctx, network, hostPort)
}

// Request is one POST.
type Request struct {
	To Endpoint
	// ID is the same for every attempt to send the same thing.
	ID string
	// ContentType defaults to JSON.
	ContentType string
	Body        []byte
}

// Post sends a request and returns the reply, whatever its status. The context bounds the whole call.
func (c *Client) Post(ctx context.Context, r Request) (Reply, error) {
	request, err := r.build(ctx, time.Now())
	if err != nil {
		return Reply{}, err
	}
	response, err := c.roundTrip(request)
	if err != nil {
		return Reply{}, describe(ctx, err)
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	if err != nil {
		return Reply{}, describe(ctx, err)
	}
	wait := parseRetryAfter(response.Header.Get("Retry-After"), time.Now())
	return Reply{Status: response.StatusCode, Body: body, RetryAfter: wait, from: r.To}, nil
}

// roundTrip uses the transports without an http.Client, which is what would follow redirects.
func (c *Client) roundTrip(request *http.Request) (*http.Response, error) {
	if c.proxy == nil {
		return c.direct.RoundTrip(request)
	}
	if via, err := c.proxy(request); err == nil && via == nil {
		return c.direct.RoundTrip(request)
	}
	if err := c.policy.checkUnresolved(request.URL.Hostname()); err != nil {
		return nil, err
	}
	return c.proxied.RoundTrip(request)
}

func (r Request) build(ctx context.Context, now time.Time) (*http.Request, error) {
	if err := r.To.Validate(); err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.To.URL, bytes.NewReader(r.Body))
	if err != nil {
		return nil, errNotURL
	}
	header := request.Header
	header.Set("User-Agent", "gavel")
	header.Set("Content-Type", "application/json; charset=utf-8")
	if r.ContentType != "" {
		header.Set("Content-Type", r.ContentType)
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	if r.To.Token != "" {
		header.Set("Authorization", "Bearer "+r.To.Token)
	}
	timestamp := strconv.FormatInt(now.Unix(), 10)
	header.Set("Webhook-Id", r.ID)
	header.Set("Webhook-Timestamp", timestamp)
	if r.To.SigningKey != "" {
		signature, err := sign(r.To.SigningKey, r.ID, timestamp, r.Body)
		if err != nil {
			return nil, err
		}
		header.Set("Webhook-Signature", signature)
	}
	return request, nil
}

// describe names the kind of a failure. The original's text may quote the address or the reply.
func describe(ctx context.Context, err error) error {
	var (
		lookup      *net.DNSError
		certificate *tls.CertificateVerificationError
		notTLS      tls.RecordHeaderError
		network     net.Error
		errno       syscall.Errno
	)
	switch {
	case errors.Is(err, errReserved):
		return errReserved
	case errors.Is(err, errNotListed):
		return errNotListed
	case errors.As(err, &lookup):
		return errors.New("the host name could not be resolved")
	case ctx.Err() != nil, errors.As(err, &network) && network.Timeout():
		return errors.New("no answer in time")
	case errors.As(err, &certificate):
		return errors.New("the server's certificate is not trusted for this host")
	case errors.As(err, &notTLS):
		return errors.New("the server does not speak HTTPS")
	case errors.As(err, &errno):
		return fmt.Errorf("no connection: %w", errno)
	}
	return errors.New("the connection ended without a whole HTTP answer")
}
