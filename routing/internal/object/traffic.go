package object

import "github.com/gavel-judge/gavel/routing"

// IsRollback reports whether the canary is to get nothing.
func IsRollback(t routing.Traffic) bool { return t == routing.Traffic{} }
