package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

const (
	defaultWindow = "1h"
	// maxJoined bounds the search for the end of occurrences that overlap: a week of minutes.
	maxJoined = 7 * 24 * 60
)

// Calendar holds a rollout's promotion window and freezes. The zero value is always open and never frozen.
type Calendar struct {
	window  *recurring
	freezes []freeze
}

type freeze struct {
	name string
	period
}

// period is a set of times. Each stretch includes its start and not its end.
type period interface {
	// covers reports whether now is in the set, and if so when that stretch ends.
	covers(now time.Time) (until time.Time, ok bool)
}

// NewCalendar compiles an Experiment's promotion window and freezes. Its errors name the field.
func NewCalendar(p v1alpha1.Promotion, freezes []v1alpha1.Freeze) (Calendar, error) {
	var c Calendar
	switch {
	case p.Schedule != "":
		window, err := parseRecurring(p.Schedule, p.TimeZone, cmp.Or(p.Duration, defaultWindow))
		if err != nil {
			return Calendar{}, fmt.Errorf("spec.promotion.%w", err)
		}
		c.window = &window
	case p.TimeZone != "" || p.Duration != "":
		return Calendar{}, errors.New("spec.promotion.schedule: missing, though timeZone or duration is set")
	}
	for i, f := range freezes {
		times, err := parseFreeze(f)
		if err != nil {
			return Calendar{}, fmt.Errorf("spec.freezes[%d].%w", i, err)
		}
		name := cmp.Or(f.Name, f.Schedule, f.From+" to "+f.To)
		c.freezes = append(c.freezes, freeze{name, times})
	}
	return c, nil
}

// Frozen reports whether a freeze holds now. Of several, it gives the one that lasts longest.
// A freeze without a name is called by its schedule or its dates.
func (c Calendar) Frozen(now time.Time) (name string, until time.Time, frozen bool) {
	for _, f := range c.freezes {
		if end, ok := f.covers(now); ok && end.After(until) {
			name, until, frozen = f.name, end, true
		}
	}
	return name, until, frozen
}

// WindowOpen reports whether the promotion window is open, and when it opened or will open next.
// Without a schedule it is always open, and opens is now.
func (c Calendar) WindowOpen(now time.Time) (opens time.Time, open bool) {
	if c.window == nil {
		return now, true
	}
	return c.window.start(now)
}

func parseFreeze(f v1alpha1.Freeze) (period, error) {
	switch {
	case f.Schedule != "" && (f.From != "" || f.To != ""):
		return nil, errors.New("schedule: set either schedule and duration, or from and to")
	case f.Schedule != "":
		return parseRecurring(f.Schedule, f.TimeZone, f.Duration)
	case f.Duration != "":
		return nil, errors.New("duration: needs a schedule; a range of dates ends at to")
	}
	return parseDates(f.From, f.To, f.TimeZone)
}

// recurring is a stretch of elapsed time from each firing of a schedule.
type recurring struct {
	starts Schedule
	length time.Duration
}

func parseRecurring(expr, timeZone string, duration v1alpha1.Duration) (recurring, error) {
	starts, err := Parse(expr, timeZone)
	if err != nil {
		return recurring{}, err
	}
	length, err := time.ParseDuration(string(duration))
	if err != nil || length <= 0 {
		return recurring{}, fmt.Errorf("duration: %q is not a length of time such as 30m or 48h", duration)
	}
	return recurring{starts, length}, nil
}

// start returns the start of the earliest occurrence that has not ended, and whether it has begun.
func (r recurring) start(now time.Time) (time.Time, bool) {
	start := r.starts.Next(now.Add(-r.length))
	return start, !start.After(now)
}

func (r recurring) covers(now time.Time) (time.Time, bool) {
	start, begun := r.start(now)
	if !begun {
		return time.Time{}, false
	}
	for range maxJoined {
		next := r.starts.Next(start)
		if next.After(start.Add(r.length)) {
			break
		}
		start = next
	}
	return start.Add(r.length), true
}
