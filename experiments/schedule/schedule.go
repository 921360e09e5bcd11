// Package schedule answers questions about the calendar: when a cron expression
// fires next, whether a promotion window is open, and whether a freeze holds.
// It reads no clock.
package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"github.com/robfig/cron/v3"
)

const (
	maxExpression = 128
	allHours      = 1<<24 - 1
	// changeReach is further than any zone is from UTC, and nearer than two changes of one zone are to each other.
	changeReach = 24 * time.Hour
)

// Schedule is a cron expression in a time zone.
//
// Each time of day that it names fires exactly once: a time that daylight saving
// skips fires when the gap ends, and a time that it repeats fires the first time.
// An expression for every hour goes on firing through a repeated hour.
type Schedule struct {
	// wall matches readings of the zone's clock, written as UTC, where there are no gaps or repeats.
	wall *cron.SpecSchedule
	zone *time.Location
}

// Parse reads a five-field cron expression, or a name such as @daily. An empty time zone is UTC.
// Its errors start with "schedule: " or "timeZone: ", so that a caller can put the fields' path in front.
func Parse(expr, timeZone string) (Schedule, error) {
	wall, err := parseCron(strings.TrimSpace(expr))
	if err != nil {
		return Schedule{}, fmt.Errorf("schedule: %w", err)
	}
	zone, err := loadZone(timeZone)
	if err != nil {
		return Schedule{}, err
	}
	return Schedule{wall: wall, zone: zone}, nil
}

func parseCron(expr string) (*cron.SpecSchedule, error) {
	switch {
	case len(expr) > maxExpression:
		return nil, fmt.Errorf("longer than %d characters", maxExpression)
	case expr == "":
		return nil, errors.New(`empty; write five fields, such as "0 2 * * *"`)
	case strings.HasPrefix(expr, "TZ="), strings.HasPrefix(expr, "CRON_TZ="):
		// The library also panics on some of these.
		return nil, fmt.Errorf("%q names a time zone; set timeZone instead", expr)
	}
	parsed, err := cron.ParseStandard(expr)
	if err != nil {
		return nil, fmt.Errorf("%q: %w (the fields are minute, hour, day of month, month, and weekday from 0 for Sunday to 6)", expr, err)
	}
	spec, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		return nil, fmt.Errorf(`%q has no fixed times; write five fields, such as "0 */6 * * *"`, expr)
	}
	spec.Location = time.UTC
	if spec.Minute == 0 || spec.Hour == 0 || spec.Dom == 0 || spec.Month == 0 || spec.Dow == 0 {
		return nil, fmt.Errorf("%q has a field with no values", expr)
	}
	if spec.Next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, fmt.Errorf("%q never fires: none of its months has such a day", expr)
	}
	return spec, nil
}

func loadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// "Local" would mean something else on each machine.
	if err != nil || name == "Local" {
		return nil, fmt.Errorf("timeZone: %q is not an IANA name such as Europe/Berlin", name)
	}
	return zone, nil
}

// Next returns the first time after the given one at which the schedule fires, in the schedule's zone.
func (s Schedule) Next(after time.Time) time.Time {
	next := after
	for reading := after.UTC().Add(offset(after, s.zone)); !next.After(after); {
		reading = s.nextReading(reading)
		next = firstInstant(reading, s.zone)
	}
	if s.wall.Hour&allHours == allHours {
		for _, shift := range []time.Duration{offset(after, s.zone), offset(after.Add(changeReach), s.zone)} {
			again := s.nextReading(after.UTC().Add(shift)).Add(-shift)
			if offset(again, s.zone) == shift && again.Before(next) {
				next = again
			}
		}
	}
	return next.In(s.zone)
}

func (s Schedule) nextReading(after time.Time) time.Time {
	if next := s.wall.Next(after); !next.IsZero() {
		return next
	}
	// The library searches five years, and leap days can be eight apart.
	return s.wall.Next(after.AddDate(4, 0, 0))
}

// firstInstant returns the first instant at which the zone's clocks show the reading, or jump past it.
func firstInstant(reading time.Time, zone *time.Location) time.Time {
	before, after := offset(reading.Add(-changeReach), zone), offset(reading.Add(changeReach), zone)
	for _, shift := range []time.Duration{before, after} {
		if instant := reading.Add(-shift); offset(instant, zone) == shift {
			return instant.In(zone)
		}
	}
	gapEnd, _ := reading.Add(-before).In(zone).ZoneBounds()
	return gapEnd
}

func offset(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
