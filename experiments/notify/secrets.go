package notify

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/gavel-judge/gavel/experiments/outbound"
)

// keptSecret is a Secret as it was last read. It is nil if that failed.
type keptSecret struct {
	outbound.Secret
	asked time.Time
}

func (d *Dispatcher) keep(key secretKey, secret outbound.Secret) {
	if len(d.secrets) == 0 {
		time.AfterFunc(d.timing.evict, d.evictSecrets)
	}
	d.secrets[key] = keptSecret{secret, time.Now()}
}

// evictSecrets drops those that no watch needs, and comes again for as long as any are left.
func (d *Dispatcher) evictSecrets() {
	d.mu.Lock()
	defer d.mu.Unlock()
	needed := map[secretKey]bool{}
	for _, s := range d.sources {
		for _, l := range s.lanes {
			needed[l.secretKey] = needed[l.secretKey] || s.watch != nil
		}
	}
	maps.DeleteFunc(d.secrets, func(key secretKey, _ keptSecret) bool { return !needed[key] })
	if len(d.secrets) > 0 && d.life.Err() == nil {
		time.AfterFunc(d.timing.evict, d.evictSecrets)
	}
}

// secretOf reads the Secret each time, so that one that is mended or rotated takes effect.
// Only a controller that is cut off from the cluster uses the last one that it read.
func (d *Dispatcher) secretOf(ctx context.Context, to destination, cutOff bool) (outbound.Secret, error) {
	if to.secret == "" {
		return nil, nil
	}
	d.mu.Lock()
	secret := d.secrets[to.secretKey].Secret
	d.mu.Unlock()
	if cutOff && secret != nil {
		return secret, nil
	}
	secrets := d.options.Secrets
	if to.shared {
		secrets = d.options.Shared.Secrets
	}
	ctx, cancel := context.WithTimeout(ctx, d.timing.timeout)
	defer cancel()
	secret, err := secrets.Read(ctx, to.namespace, to.secret)
	d.mu.Lock()
	defer d.mu.Unlock()
	if !errors.Is(err, outbound.ErrNoAnswer) {
		d.keep(to.secretKey, secret)
	}
	return secret, err
}
