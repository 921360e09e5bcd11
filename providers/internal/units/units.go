// Package units reads the unit of a metric of latencies.
package units

import (
	"strings"
	"time"
)

// OfName returns the unit that a name ends in, or zero.
func OfName(name string) time.Duration {
	switch name[strings.LastIndexAny(name, "_.")+1:] {
	case "seconds", "sec", "secs", "s":
		return time.Second
	case "milliseconds", "millis", "msec", "ms":
		return time.Millisecond
	case "microseconds", "micros", "usec", "us":
		return time.Microsecond
	case "nanoseconds", "nanos", "ns":
		return time.Nanosecond
	}
	return 0
}

// PerSecond is how many of a unit make a second. Dividing by it keeps 25 ms equal to 0.025.
func PerSecond(unit time.Duration) float64 { return float64(time.Second) / float64(unit) }
