package schedule

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func at(t *testing.T, text string) time.Time {
	t.Helper()
	instant, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return instant
}

func TestNext(t *testing.T) {
	for _, c := range []struct {
		name, expr, zone, after string
		want                    []string
	}{
		{"UTC by default", "0 2 * * *", "", "2026-01-01T02:00:00Z", []string{"2026-01-02T02:00:00Z"}},
		{"a name", " @weekly\n", "Asia/Tokyo", "2026-01-01T00:00:00Z", []string{"2026-01-04T00:00:00+09:00"}},
		{"a skipped time fires when the gap ends", "30 2 * * *", "Europe/Berlin", "2026-03-28T12:00:00Z",
			[]string{"2026-03-29T03:00:00+02:00", "2026-03-30T02:30:00+02:00"}},
		{"a skipped time joins the one after the gap", "0 2,3 * * *", "Europe/Berlin", "2026-03-28T12:00:00Z",
			[]string{"2026-03-29T03:00:00+02:00", "2026-03-30T02:00:00+02:00"}},
		{"a repeated time fires once", "30 2 * * *", "Europe/Berlin", "2026-10-24T12:00:00Z",
			[]string{"2026-10-25T02:30:00+02:00", "2026-10-26T02:30:00+01:00"}},
		{"asked within the repeat", "30 2 * * *", "Europe/Berlin", "2026-10-25T02:10:00+01:00", []string{"2026-10-26T02:30:00+01:00"}},
		{"hourly keeps its pace", "30 * * * *", "America/New_York", "2026-11-01T01:00:00-04:00",
			[]string{"2026-11-01T01:30:00-04:00", "2026-11-01T01:30:00-05:00", "2026-11-01T02:30:00-05:00"}},
		{"no midnight", "@daily", "America/Santiago", "2026-09-05T12:00:00Z", []string{"2026-09-06T01:00:00-03:00"}},
		{"a whole day skipped", "0 9 * * *", "Pacific/Apia", "2011-12-29T10:00:00-10:00",
			[]string{"2011-12-31T00:00:00+14:00", "2011-12-31T09:00:00+14:00"}},
		{"leap days eight years apart", "0 0 29 2 *", "", "2096-03-01T00:00:00Z", []string{"2104-02-29T00:00:00Z"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, err := Parse(c.expr, c.zone)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for now := at(t, c.after); len(got) < len(c.want); {
				now = s.Next(now)
				got = append(got, now.Format(time.RFC3339))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// watchClock is Next's naive twin: it looks at the zone's clock every minute,
// and fires for each matching reading that the clock reaches for the first time.
func watchClock(s Schedule, after time.Time) time.Time {
	matches := func(reading time.Time) bool { return s.wall.Next(reading.Add(-time.Second)).Equal(reading) }
	start := after.UTC().Truncate(time.Minute).Add(-3 * time.Hour)
	highest := start.Add(offset(start, s.zone))
	for now := start; ; now = now.Add(time.Minute) {
		reading := now.Add(offset(now, s.zone))
		fires := s.wall.Hour&allHours == allHours && matches(reading)
		for highest.Before(reading) {
			highest = highest.Add(time.Minute)
			fires = fires || matches(highest)
		}
		if fires && now.After(after) {
			return now
		}
	}
}

func TestNextAgreesWithWatchingTheClock(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	for range 500 {
		expr := pick("0", "15", "30,45", "*/20", "*") + " " + pick("0", "1", "2", "3", "1-3", "23", "*/2", "*") + " * * *"
		s, err := Parse(expr, pick("Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Antarctica/Troll"))
		if err != nil {
			t.Fatal(err)
		}
		_, change := time.Date(2026, time.Month(1+random.IntN(12)), 1, 0, 0, 0, 0, s.zone).ZoneBounds()
		after := change.Add(time.Duration(random.IntN(6*3600)-3*3600) * time.Second)
		if got, want := s.Next(after), watchClock(s, after); !got.Equal(want) {
			t.Fatalf("%q in %s after %s: got %s, want %s", expr, s.zone, after, got, want.In(s.zone))
		}
	}
}

var refused = map[string]string{
	"":                        "empty",
	"0 0 30 2 *":              "never fires",
	"0 0 31 4,6 *":            "never fires",
	", * * * *":               "no values",
	"0 0 , * 1":               "no values",
	"TZ=UTC":                  "set timeZone",
	"CRON_TZ=":                "set timeZone",
	" TZ=UTC\t0\t2\t*\t*\t*":  "set timeZone",
	"@every 1h":               "no fixed times",
	"0 0 2 * * *":             "exactly 5 fields",
	"0 2 * * 7":               "0 for Sunday",
	strings.Repeat("1,", 100): "longer than 128",
}

func TestParseRefusesWithTheReason(t *testing.T) {
	for expr, want := range refused {
		if _, err := Parse(expr, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", expr, err, want)
		}
	}
	for _, zone := range []string{"Local", "Berlin", "+02:00"} {
		if _, err := Parse("@daily", zone); err == nil || !strings.HasPrefix(err.Error(), "timeZone: ") {
			t.Errorf("zone %q: got %v", zone, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for expr := range refused {
		f.Add(expr, uint32(0))
	}
	f.Add("*/7 1-3 29 feb sun", uint32(1792890000))
	f.Fuzz(func(t *testing.T, expr string, seconds uint32) {
		s, err := Parse(expr, "Europe/Berlin")
		if err != nil {
			return
		}
		after := time.Unix(int64(seconds), 0)
		next := s.Next(after)
		if !next.After(after) || !s.Next(next.Add(-time.Nanosecond)).Equal(next) {
			t.Errorf("%q after %s fires at %s", expr, after, next)
		}
	})
}
