package amount

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestAmountsReadAsPeopleWriteThem(t *testing.T) {
	for _, c := range [][2]string{
		{Number(0.012345, 3), "0.0123"}, {Number(12345.6, 2), "12,346"}, {Number(-2.50, 4), "-2.5"},
		{Number(1e-13, 3), "0"}, {Number(1.234e-7, 2), "1.2e-07"}, {Number(math.NaN(), 3), "unknown"},
		{Number(-1234.5, 3), "-1,235"}, {Number(999.96, 3), "1,000"}, {Signed(-1e-17, 2), "+0"}, {Percent(math.Inf(1)), "unknown"},
		{Plain(math.Copysign(0, -1), 3), "0"}, {Percent(1e-9), "under 0.00001%"}, {Latency(math.NaN()), "unknown"},
		{Signed(35.2, 2), "+35"}, {Signed(-1234, 2), "-1,234"}, {Signed(0, 2), "+0"},
		{Plain(1234567, 3), "1230000"}, {Plain(0.00002504, 3), "0.000025"}, {Plain(0, 3), "0"},
		{Plain(1e300, 3), "1e+300"},
		{Count(999.5), "1,000"}, {Count(1234567), "1,234,567"}, {Count(-3), "0"}, {Count(math.NaN()), "0"},
		{Percent(0.0025), "0.25%"}, {Percent(0.9995), "99.95%"}, {Percent(1), "100%"},
		{Percentile(0.999), "p99.9"}, {Percentile(0.07), "p7"},
		{Latency(0.4123), "412 ms"}, {Latency(0.9996), "1 s"}, {Latency(1.5), "1.5 s"},
		{ShortUnit(2.5e6).Of(2.5e6), "2.5M"}, {ShortUnit(12).Of(12), "12"},
		{Points.Change(-0.00254), "-0.25"}, {Share.Change(1e-17), "0"}, {Share.Of(0.5), "50%"},
		{Duration(2 * time.Minute), "2m"}, {Duration(time.Hour + 5*time.Second), "1h5s"}, {Duration(0), "1s"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestAnAmountReadsBackWithinItsDigits(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		x := math.Pow(10, 28*r.Float64()-11) * float64(1-2*r.IntN(2))
		for _, text := range []string{Plain(x, 3), strings.ReplaceAll(Signed(x, 3), ",", "")} {
			if read, err := strconv.ParseFloat(text, 64); err != nil || math.Abs(read/x-1) > 0.005 {
				t.Fatalf("%g is written as %q", x, text)
			}
		}
		d := time.Duration(1+r.IntN(200_000)) * time.Second
		if read, err := time.ParseDuration(Duration(d)); err != nil || read != d {
			t.Fatalf("%s is written as %q", d, Duration(d))
		}
	}
}
