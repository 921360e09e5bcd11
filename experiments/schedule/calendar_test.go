package schedule

import (
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

func TestWindow(t *testing.T) {
	calendar, err := NewCalendar(v1alpha1.Promotion{Schedule: "0 2 * * *", TimeZone: "Europe/Berlin"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		now, opens string
		open       bool
	}{
		{"2026-01-10T01:59:59+01:00", "2026-01-10T02:00:00+01:00", false},
		{"2026-01-10T02:00:00+01:00", "2026-01-10T02:00:00+01:00", true},
		{"2026-01-10T02:59:59+01:00", "2026-01-10T02:00:00+01:00", true},
		{"2026-01-10T03:00:00+01:00", "2026-01-11T02:00:00+01:00", false},
		{"2026-03-29T03:30:00+02:00", "2026-03-29T03:00:00+02:00", true},
		{"2026-10-25T02:30:00+01:00", "2026-10-26T02:00:00+01:00", false},
	} {
		if opens, open := calendar.WindowOpen(at(t, c.now)); open != c.open || !opens.Equal(at(t, c.opens)) {
			t.Errorf("at %s: got %s %t, want %s %t", c.now, opens, open, c.opens, c.open)
		}
	}
	if _, open := (Calendar{}).WindowOpen(at(t, "2026-01-10T12:00:00Z")); !open {
		t.Error("closed without a schedule")
	}
}

func TestFrozen(t *testing.T) {
	calendar, err := NewCalendar(v1alpha1.Promotion{}, []v1alpha1.Freeze{
		{Name: "weekend", Schedule: "* * * * sat,sun", Duration: "1m"},
		{Name: "holidays", From: "2026-12-24", To: "2026-12-28", TimeZone: "Europe/Berlin"},
		{From: "2026-06-03 18:00", To: "2026-06-03T21:30+02:00"},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ now, name, until string }{
		{now: "2026-01-09T23:59:59Z"},
		{"2026-01-10T00:00:00Z", "weekend", "2026-01-12T00:00:00Z"},
		{now: "2026-01-12T00:00:00Z"},
		{now: "2026-12-23T22:59:59Z"},
		{"2026-12-23T23:00:00Z", "holidays", "2026-12-28T23:00:00Z"},
		{"2026-12-26T12:00:00Z", "holidays", "2026-12-28T23:00:00Z"},
		{now: "2026-12-28T23:00:00Z"},
		{"2026-06-03T18:00:00Z", "2026-06-03 18:00 to 2026-06-03T21:30+02:00", "2026-06-03T19:30:00Z"},
	} {
		name, until, frozen := calendar.Frozen(at(t, c.now))
		if frozen != (c.name != "") || name != c.name || frozen && !until.Equal(at(t, c.until)) {
			t.Errorf("at %s: got %q until %s, want %q until %s", c.now, name, until, c.name, c.until)
		}
	}
}

func TestCalendarErrorsNameTheField(t *testing.T) {
	for want, p := range map[string]v1alpha1.Promotion{
		`spec.promotion.schedule: "0 0 30 2 *" never`: {Schedule: "0 0 30 2 *"},
		"spec.promotion.schedule: missing":            {Duration: "2h"},
		"spec.promotion.timeZone: ":                   {Schedule: "@daily", TimeZone: "Mars"},
		"spec.promotion.duration: ":                   {Schedule: "@daily", Duration: "2d"},
	} {
		if _, err := NewCalendar(p, nil); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	for want, f := range map[string]v1alpha1.Freeze{
		`from: "24.12.2026" is not a date`: {From: "24.12.2026", To: "2026-12-26"},
		`to: "2026-02-30" is not a date`:   {From: "2026-02-01", To: "2026-02-30"},
		"to: 2026-12-23 is not after":      {From: "2026-12-24", To: "2026-12-23"},
		`duration: ""`:                     {Schedule: "@daily"},
		"duration: needs a schedule":       {From: "2026-12-24", Duration: "1h"},
		"schedule: set either":             {Schedule: "@daily", Duration: "1h", To: "2026-12-24"},
		"timeZone: ":                       {From: "2026-12-24", To: "2026-12-24", TimeZone: "Mars"},
	} {
		_, err := NewCalendar(v1alpha1.Promotion{}, []v1alpha1.Freeze{{From: "2026-12-24", To: "2026-12-24"}, f})
		if err == nil || !strings.HasPrefix(err.Error(), "spec.freezes[1]."+want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
