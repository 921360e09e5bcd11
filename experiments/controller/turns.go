package controller

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"
)

const (
	// turnsAtOnce is enough to fill the provider's shared queries.
	turnsAtOnce = 80
	longestTurn = 3 * time.Second
)

// turns paces Experiments that fall due together, since memory follows the work that is in flight.
// One that takes long, as behind a slow query, goes on without its turn, so that it holds up nobody.
type turns chan struct{}

// take runs work in its turn, or at once if urgent has a signal.
func (t turns) take(ctx context.Context, urgent <-chan struct{}, work func() error) (err error) {
	select {
	case t <- struct{}{}:
		end := sync.OnceFunc(func() { <-t })
		defer end()
		defer time.AfterFunc(longestTurn, end).Stop()
	case <-urgent:
	case <-ctx.Done():
		return ctx.Err()
	}
	// On the worker's own goroutine, the work would leave each of a thousand workers with a deep stack.
	var done sync.WaitGroup
	done.Go(func() {
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		err = work()
	})
	done.Wait()
	return err
}
