package notify

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/gavel-judge/gavel/experiments/outbound"
)

// service is one kind of receiver.
type service interface {
	// request words a message for the service, as a reply in the thread if there is one.
	request(m message, secret outbound.Secret, thread string) (outbound.Request, error)
	// read tells from the reply whether the message arrived.
	read(reply outbound.Reply) receipt
}

// receipt is what a service's reply means.
type receipt struct {
	thread     string
	retryAfter time.Duration
	err        error
}

// rejection is a failure that sending the same message again would not cure.
type rejection struct{ error }

// readStatus is the reading of a reply that goes by HTTP alone.
func readStatus(reply outbound.Reply) receipt {
	switch {
	case reply.OK():
		return receipt{}
	case reply.Status >= http.StatusInternalServerError,
		slices.Contains([]int{http.StatusRequestTimeout, http.StatusTooEarly, http.StatusTooManyRequests}, reply.Status):
		return receipt{retryAfter: reply.RetryAfter, err: errors.New(reply.Summary())}
	}
	return receipt{err: rejection{errors.New(reply.Summary())}}
}

// send makes one attempt at the head of a lane's queue, and returns the thread that the message started, if any.
func (d *Dispatcher) send(ctx context.Context, l *lane) (string, error) {
	m, to, thread := d.head(l, false)
	secret, err := d.secretOf(ctx, to, d.isCutOff(l))
	switch {
	case err == nil:
		l.lastSecret = secret
	case m.resolved && l.lastSecret != nil:
		secret = l.lastSecret
	default:
		return "", err
	}
	request, err := to.word(m, secret, thread)
	if err != nil {
		return "", err
	}
	target := receiver{request.To, to.channel + secret.Text(routingKey)}
	crowded, err := d.pacer.wait(ctx, target, d.timing.gap(to), &l.urgency)
	if err != nil {
		return "", err
	}
	if m, _, _ = d.head(l, crowded); m.id != request.ID {
		if request, err = to.word(m, secret, thread); err != nil {
			return "", err
		}
	}
	client := d.options.Client
	if to.shared {
		client = d.options.Shared.Client
	}
	ctx, cancel := context.WithTimeout(ctx, d.timing.timeout)
	defer cancel()
	reply, err := client.Post(ctx, request)
	if errors.Is(err, outbound.ErrRefused) {
		return "", rejection{err}
	} else if err != nil {
		return "", err
	}
	result := to.read(reply.Hiding([]string{secret.Text(routingKey)}))
	d.pacer.hold(target, result.retryAfter)
	return result.thread, result.err
}

func (to destination) word(m message, secret outbound.Secret, thread string) (outbound.Request, error) {
	request, err := to.request(m, secret, thread)
	request.ID, request.Namespace = m.id, to.namespace
	if err == nil && request.To.URL == "" {
		err = fmt.Errorf("the Secret %q has no url", to.secret)
	}
	return request, err
}
