package spec

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
	"github.com/gavel-judge/gavel/judge"
)

var (
	durationForm = regexp.MustCompile(`^([0-9]{1,6}([.][0-9]+)?(ms|s|m|h))+$`)
	percentForm  = regexp.MustCompile(`^[0-9]*[.]?[0-9]+ ?%$`)
	amountForm   = regexp.MustCompile(`^([-+]?[0-9]*[.]?[0-9]+(?:[eE][-+]?[0-9]{1,3})?) ?(\pL*|%)$`)

	shareUnits = map[string]float64{"%": 1e-2}
	timeUnits  = map[string]float64{"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60}
	// plainUnits has no "m", which could be minutes or thousandths, and no "%", which could be relative.
	plainUnits = map[string]float64{
		"": 1, "k": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
	}
)

func (c *compiler) duration(path string, text v1alpha1.Duration, otherwise time.Duration) time.Duration {
	if text == "" {
		return otherwise
	}
	d, err := time.ParseDuration(string(text))
	c.refuseIf(err != nil || d < time.Second || !durationForm.MatchString(string(text)), path,
		fmt.Sprintf("%q must be a duration of at least 1s, such as 15s, 2m or 1h30m", text))
	return d
}

func (c *compiler) percent(path string, text v1alpha1.Percent, otherwise float64) float64 {
	if text == "" {
		return otherwise
	}
	share, ok := scaled(string(text), shareUnits)
	c.refuseIf(!ok || !percentForm.MatchString(string(text)), path, fmt.Sprintf("%q must be a percentage with its sign, such as 10%% or 0.5%%", text))
	return share
}

func (c *compiler) amount(path string, text v1alpha1.Amount, kind judge.Kind) float64 {
	if text == "" {
		return 0
	}
	value, err := parseAmount(string(text), kind)
	c.check(path, err)
	return value
}

// parseAmount reads a value in a metric's own unit. It refuses a bare number wherever that could be read two ways.
func parseAmount(text string, kind judge.Kind) (float64, error) {
	switch kind {
	case judge.Latency:
		if seconds, ok := scaled(text, timeUnits); ok && seconds >= 0 {
			return seconds, nil
		}
		return 0, fmt.Errorf("%.40q must be a time with its unit, such as 20ms or 1.5s", text)
	case judge.Mean, judge.Gauge:
		if value, ok := scaled(text, plainUnits); ok {
			return value, nil
		}
		return 0, fmt.Errorf("%.40q must be a number in the series' own unit, such as 0.05, 2k or 512Mi; a share of the baseline's value goes in tolerance.relative", text)
	}
	if share, ok := scaled(text, shareUnits); ok && share >= 0 && share <= 1 {
		return share, nil
	}
	return 0, fmt.Errorf("%.40q must be percentage points with their sign, from 0%% to 100%%, such as 0.25%%", text)
}

func scaled(text string, units map[string]float64) (float64, bool) {
	parts := amountForm.FindStringSubmatch(strings.TrimSpace(text))
	if parts == nil {
		return 0, false
	}
	number, err := strconv.ParseFloat(parts[1], 64)
	unit, known := units[parts[2]]
	value := number * unit
	if known && unit < 1 {
		value = number / math.Round(1/unit) // 0.01 has no exact binary form, and 100 has
	}
	return value, err == nil && known && !math.IsInf(value, 0)
}
