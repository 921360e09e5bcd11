// Package amount writes numbers for people: percentages, latencies, counts and durations.
// It imports only the standard library, so that every layer can use it.
package amount

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// noise is the size below which a number is taken for a rounding error. Chosen: far below any tolerance.
const noise = 1e-12

// leastShare is the smallest that is written out. Below it, a percentage would need an exponent.
const leastShare = 1e-7

// unknown stands for NaN and the infinities.
const unknown = "unknown"

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

// Number writes x with at least the given significant digits, all of its whole part, and no trailing zeros.
func Number(x float64, digits int) string {
	size := math.Abs(x)
	switch {
	case !finite(x):
		return unknown
	case size < noise:
		return "0"
	case size < 1e-6 || size >= 1e15:
		return strconv.FormatFloat(x, 'g', digits, 64)
	case x < 0:
		return "-" + Number(size, digits)
	}
	scale := math.Pow10(max(0, digits-1-int(math.Floor(math.Log10(size)))))
	if x = math.Round(x*scale) / scale; x >= 1000 {
		return Count(x)
	}
	return strconv.FormatFloat(x, 'f', -1, 64)
}

// Sign is "-" or "+". A rounding error below zero has the sign of zero.
func Sign(x float64) string {
	if x <= -noise {
		return "-"
	}
	return "+"
}

// Signed is Number with a sign, also for zero.
func Signed(x float64, digits int) string {
	if !finite(x) {
		return unknown
	}
	return Sign(x) + Number(math.Abs(x), digits)
}

// Plain rounds x to the significant digits and writes no commas, so that it can be pasted into a file or a flag.
func Plain(x float64, digits int) string {
	if x == 0 {
		return "0" // and not -0
	}
	text := strconv.FormatFloat(x, 'g', digits, 64)
	if size := math.Abs(x); size < noise || !(size < 1e15) {
		return text
	}
	rounded, _ := strconv.ParseFloat(text, 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

// Count writes the nearest whole number with commas between thousands. What is no count gives 0.
func Count(n float64) string {
	if !(n > 0) {
		return "0"
	}
	digits := strconv.FormatInt(int64(math.Round(min(n, 1e18))), 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Percent writes a share of 1. One near the whole gets another digit, so that 99.95% is not 100%.
func Percent(share float64) string {
	switch {
	case share > 0.99 && finite(100*share):
		return Number(100*share, 4) + "%"
	case 100*share >= noise && share < leastShare:
		return "under " + Share.Of(leastShare)
	}
	return Share.Of(share)
}

// Observed writes a percentage that was measured beside a weight, to one decimal place, or two for a fractional weight.
func Observed(percent, weight float64) string {
	if weight != math.Trunc(weight) {
		return fmt.Sprintf("%.2f%%", percent)
	}
	return fmt.Sprintf("%.1f%%", percent)
}

// Percentile names a quantile, such as "p99.9".
func Percentile(quantile float64) string { return "p" + strconv.FormatFloat(100*quantile, 'g', 10, 64) }

// Unit is a factor for a number, and what is written after it.
type Unit struct {
	Scale  float64
	Suffix string
}

// The units of a share of 1, and of a difference between two.
var (
	Share  = Unit{100, "%"}
	Points = Unit{100, " pt"}
)

// TimeUnit suits a latency of about so many seconds. What rounds to 1000 ms is a second.
func TimeUnit(seconds float64) Unit {
	if seconds >= 0.9995 {
		return Unit{1, " s"}
	}
	return Unit{1000, " ms"}
}

// ShortUnit keeps a number of about this size to a few characters.
func ShortUnit(size float64) Unit {
	switch {
	case size >= 1e9:
		return Unit{1e-9, "G"}
	case size >= 1e6:
		return Unit{1e-6, "M"}
	case size >= 1e4:
		return Unit{1e-3, "k"}
	}
	return Unit{1, ""}
}

// Of writes x in the unit, with three digits.
func (u Unit) Of(x float64) string {
	if x *= u.Scale; finite(x) {
		return Number(x, 3) + u.Suffix
	}
	return unknown
}

// Change writes x on the unit's scale with two digits, no suffix, and a sign unless it is zero.
func (u Unit) Change(x float64) string {
	if x *= u.Scale; math.Abs(x) >= noise {
		return Signed(x, 2)
	}
	return Number(x, 2)
}

// Latency writes seconds, such as "412 ms" or "1.5 s".
func Latency(seconds float64) string { return TimeUnit(seconds).Of(seconds) }

// Duration writes whole seconds, at least one, as an Experiment takes them: 2m, not 2m0s.
func Duration(d time.Duration) string {
	d = max(d.Round(time.Second), time.Second)
	text := ""
	for _, unit := range [...]struct {
		size time.Duration
		name string
	}{{time.Hour, "h"}, {time.Minute, "m"}, {time.Second, "s"}} {
		if d >= unit.size {
			text += fmt.Sprintf("%d%s", d/unit.size, unit.name)
			d %= unit.size
		}
	}
	return text
}
