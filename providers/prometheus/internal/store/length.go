package store

import (
	"context"
	"errors"
	"strings"
	"time"
)

const (
	// shortQuery is the longest query that VictoriaMetrics takes by default. Prometheus, Mimir and Thanos have no limit.
	shortQuery = 16 << 10
	// longQuery stays, once encoded, within the megabyte that nginx lets through by default.
	longQuery = 256 << 10
	// shortFor is how long a store that has refused a long query gets short ones. The refusal may have had another cause.
	shortFor = time.Hour
)

// QueryAll joins expressions into as few queries as the store takes, and sends those in order.
// No store says what its limit is, so a long query that fails is sent again in short parts.
func (c *Client) QueryAll(ctx context.Context, parts []string, separator string, at time.Time, each func(Series)) error {
	limit, failedLong := longQuery, false
	if time.Now().Unix() < c.shortUntil.Load() {
		limit = shortQuery
	}
	for len(parts) > 0 {
		n, size := 1, len(parts[0])
		for ; n < len(parts) && size+len(separator)+len(parts[n]) <= limit; n++ {
			size += len(separator) + len(parts[n])
		}
		delivered := false
		err := c.Query(ctx, strings.Join(parts[:n], separator), at, func(s Series) {
			delivered = true
			each(s)
		})
		switch {
		case err == nil:
			parts = parts[n:]
		case n == 1 || size <= shortQuery || delivered || ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded):
			return err
		default:
			limit, failedLong = shortQuery, true
		}
	}
	if failedLong {
		c.shortUntil.Store(time.Now().Add(shortFor).Unix())
	}
	return nil
}
