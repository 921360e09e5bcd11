package schedule

import (
	"fmt"
	"strings"
	"time"
)

// dates is one stretch of time.
type dates struct{ from, until time.Time }

func parseDates(from, to, timeZone string) (dates, error) {
	zone, err := loadZone(timeZone)
	if err != nil {
		return dates{}, err
	}
	start, err := parseMoment(from, zone, 0)
	if err != nil {
		return dates{}, fmt.Errorf("from: %w", err)
	}
	end, err := parseMoment(to, zone, 1)
	if err != nil {
		return dates{}, fmt.Errorf("to: %w", err)
	}
	if !end.After(start) {
		return dates{}, fmt.Errorf("to: %s is not after from, %s", to, from)
	}
	return dates{start, end}, nil
}

// parseMoment reads a time, or a date, which stands for the midnight that many days after its start.
func parseMoment(text string, zone *time.Location, days int) (time.Time, error) {
	written := strings.Replace(strings.TrimSpace(text), " ", "T", 1)
	if day, err := time.Parse(time.DateOnly, written); err == nil {
		return firstInstant(day.AddDate(0, 0, days), zone), nil
	}
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05"} {
		if reading, err := time.Parse(layout, written); err == nil {
			return firstInstant(reading, zone), nil
		}
		if instant, err := time.Parse(layout+"Z07:00", written); err == nil {
			return instant.In(zone), nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a date such as 2026-12-24 or a time such as 2026-12-24T18:00", text)
}

func (d dates) covers(now time.Time) (time.Time, bool) {
	return d.until, !now.Before(d.from) && now.Before(d.until)
}
