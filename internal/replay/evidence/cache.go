package evidence

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/utils/lru"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/providers"
)

const (
	// maxRuns is the number of histories that are kept: memory, against reading one again. Chosen, as are the rest.
	maxRuns = 32
	// batch is the number of intervals that one view asks for. A history is read only while its page keeps asking.
	batch = 256
	// viewWait is how long a view waits for its batch before it shows what there is.
	viewWait = 750 * time.Millisecond
	// batchTimeout frees the turn from a store that hangs, and retryAfter spares one that fails.
	batchTimeout = 2 * time.Minute
	retryAfter   = 5 * time.Second
	// A store that is starting or being filled has gaps for a while, so a history with gaps is read again.
	// The pause doubles up to this, since a quiet service's gaps stay.
	longestReread = 5 * time.Minute
)

// Cache keeps the histories that people are looking at. It is safe for concurrent use.
type Cache struct {
	provider providers.Provider
	// turn lets one batch read at a time, so that viewers cannot crowd the rollouts out of the store.
	turn chan struct{}

	mu   sync.Mutex
	runs *lru.Cache
}

// entry's reader belongs to the goroutine that will close reading. The cache's lock guards the rest.
type entry struct {
	reader   Reader
	reading  chan struct{}
	history  History
	failedAt time.Time
	// rereadAt is set while the history has gaps. While rereading, the old history is shown.
	rereadAt  time.Time
	pause     time.Duration
	rereading bool
}

// NewCache returns an empty cache.
func NewCache(provider providers.Provider) *Cache {
	return &Cache{provider: provider, turn: make(chan struct{}, 1), runs: lru.New(maxRuns)}
}

// History returns as much of an Experiment's history as can be had in a moment. The next call goes on from there.
func (c *Cache) History(ctx context.Context, e *v1alpha1.Experiment) History {
	if e.Status.Run == nil {
		return History{}
	}
	en, reading := c.readOn(context.WithoutCancel(ctx), e)
	if reading != nil {
		select {
		case <-reading:
		case <-ctx.Done():
		case <-time.After(viewWait):
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return en.history
}

func (c *Cache) readOn(ctx context.Context, e *v1alpha1.Experiment) (*entry, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := string(e.UID) + " " + e.Status.Run.ID
	cached, _ := c.runs.Get(key)
	en, ok := cached.(*entry)
	if !ok {
		en = &entry{reader: Reader{Provider: c.provider}, history: History{Missing: "Reading the history from the metrics store."}}
		c.runs.Add(key, en)
	}
	if en.reading == nil && time.Since(en.failedAt) > retryAfter {
		if !en.rereadAt.IsZero() && time.Now().After(en.rereadAt) {
			en.reader, en.rereadAt, en.rereading = Reader{Provider: c.provider}, time.Time{}, true
		}
		en.reading = make(chan struct{})
		go c.readBatch(ctx, en, e.DeepCopy())
	}
	return en, en.reading
}

func (c *Cache) readBatch(ctx context.Context, en *entry, e *v1alpha1.Experiment) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
	}
	history, err := en.read(ctx, e)

	c.mu.Lock()
	defer c.mu.Unlock()
	en.rereading = en.rereading && !en.reader.caughtUp
	if !en.rereading {
		en.history = history
	} else if err != nil {
		en.history.Missing = history.Missing
	}
	if err != nil {
		en.failedAt = time.Now()
	}
	if en.reader.caughtUp && en.reader.sawGap && en.rereadAt.IsZero() {
		en.pause = min(max(2*en.pause, retryAfter), longestReread)
		en.rereadAt = time.Now().Add(en.pause)
	}
	close(en.reading)
	en.reading = nil
}

// read turns a panic into an error, as the HTTP server does for the rest of a page:
// a fault in drawing a history must not end the process that runs the rollouts.
func (en *entry) read(ctx context.Context, e *v1alpha1.Experiment) (h History, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			en.reader, err = Reader{Provider: en.reader.Provider}, fmt.Errorf("a fault in Gavel: %v", fault)
			h = unavailable(err)
		}
	}()
	return en.reader.Read(ctx, e, batch)
}
