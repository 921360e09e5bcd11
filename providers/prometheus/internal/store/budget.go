package store

import (
	"context"
	"fmt"
	"hash/maphash"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// slowAfter is the time after which a query counts as slow. Ordinary ones take milliseconds.
	slowAfter = time.Second
	// rememberedSlow bounds the memory of slow queries. It is above the metrics of a thousand experiments.
	rememberedSlow = 16 << 10
)

// Share is how many queries may be open at once, and how many of them may be ones that were slow the last time.
type Share struct{ Open, Slow int }

type slots struct{ open, slow *semaphore.Weighted }

func (s Share) slots() slots {
	return slots{semaphore.NewWeighted(int64(s.Open)), semaphore.NewWeighted(int64(s.Slow))}
}

// budget divides a client's queries among namespaces, so that slow ones leave room for all others.
type budget struct {
	all  slots
	each Share
	seed maphash.Seed

	mu       sync.Mutex
	accounts map[string]*account
	slow     map[uint64]bool
}

// account lasts while a namespace has queries that wait or are open.
type account struct {
	slots
	users int
}

func newBudget(all, each Share) *budget {
	return &budget{
		all: all.slots(), each: each, seed: maphash.MakeSeed(), accounts: map[string]*account{}, slow: map[uint64]bool{},
	}
}

// admit waits for room for a query. The caller calls leave once the store has ended it.
func (b *budget) admit(ctx context.Context, namespace, query string) (leave func(answered bool), err error) {
	key := b.keyOf(query)
	own, slow := b.join(namespace, key)
	// The narrowest come first, so that a query which waits holds nothing that a quick or a foreign one needs.
	needed := []*semaphore.Weighted{own.open, b.all.open}
	if slow {
		needed = append([]*semaphore.Weighted{own.slow, b.all.slow}, needed...)
	}
	release := func(held []*semaphore.Weighted) {
		for _, slot := range held {
			slot.Release(1)
		}
		b.part(namespace)
	}
	for i, slot := range needed {
		if err := slot.Acquire(ctx, 1); err != nil {
			release(needed[:i])
			return nil, fmt.Errorf("waiting for other queries to end: %w", err)
		}
	}
	overdue := time.AfterFunc(slowAfter, func() { b.note(key, true) })
	return func(answered bool) {
		if overdue.Stop() && answered && slow {
			b.note(key, false)
		}
		release(needed)
	}, nil
}

// keyOf is the same for a query in every interval. It leaves out the digits outside of quotes, which hold times.
func (b *budget) keyOf(query string) uint64 {
	var h maphash.Hash
	h.SetSeed(b.seed)
	for query != "" {
		plain, rest, _ := strings.Cut(query, `"`)
		for i := range len(plain) {
			if c := plain[i]; c < '0' || c > '9' {
				_ = h.WriteByte(c) // a hash takes everything
			}
		}
		quoted, rest, _ := strings.Cut(rest, `"`)
		_, _ = h.WriteString(quoted)
		query = rest
	}
	return h.Sum64()
}

func (b *budget) join(namespace string, query uint64) (own slots, slow bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.accounts[namespace] == nil {
		b.accounts[namespace] = &account{slots: b.each.slots()}
	}
	b.accounts[namespace].users++
	return b.accounts[namespace].slots, b.slow[query]
}

func (b *budget) part(namespace string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.accounts[namespace].users--; b.accounts[namespace].users == 0 {
		delete(b.accounts, namespace)
	}
}

func (b *budget) note(query uint64, slow bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !slow {
		delete(b.slow, query)
		return
	}
	if len(b.slow) >= rememberedSlow {
		clear(b.slow)
	}
	b.slow[query] = true
}
