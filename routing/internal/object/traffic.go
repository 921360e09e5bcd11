package object

import (
	"github.com/gavel-judge/gavel/routing"
	"github.com/gavel-judge/gavel/routing/internal/fault"
)

// IsRollback reports whether the canary is to get nothing.
func IsRollback(t routing.Traffic) bool { return t == routing.Traffic{} }

// Unread returns what is left of an error in reading a route, given the traffic that was asked for.
// A route that is gone needs no rollback.
func Unread(err error, want routing.Traffic) error {
	if IsRollback(want) {
		return fault.Except(err, fault.RouteMissing)
	}
	return err
}
