package stats_test

import (
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/gavel-judge/gavel/stats"
)

type scipyCase struct {
	ID, Test string
	X, Y     []float64
	Options  struct {
		Alternative, Method string
		Continuity          bool `json:"use_continuity"`
	}
	Expected struct{ Statistic, PValue, DF *float64 }
}

func (c scipyCase) alternative() stats.Alternative {
	return map[string]stats.Alternative{"two-sided": stats.TwoSided, "less": stats.Less, "greater": stats.Greater}[c.Options.Alternative]
}

func (c scipyCase) expect(t *testing.T, what string, got float64, want *float64) {
	t.Helper()
	if want == nil && !math.IsNaN(got) || want != nil && !(math.Abs(got-*want) <= 1e-9*math.Abs(*want)) {
		expected, _ := json.Marshal(want)
		t.Errorf("%s: the %s is %v, and SciPy's is %s", c.ID, what, got, expected)
	}
}

func scipyCases(t *testing.T, test string, count int) (cases []scipyCase) {
	t.Helper()
	file, err := os.Open("testdata/scipy-tests.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for decoder := json.NewDecoder(file); decoder.More(); {
		var c scipyCase
		if err := decoder.Decode(&c); err != nil {
			t.Fatal(err)
		}
		if c.Test == test {
			cases = append(cases, c)
		}
	}
	if len(cases) != count {
		t.Fatalf("found %d cases of %s, want %d", len(cases), test, count)
	}
	return cases
}

func TestMannWhitneyMatchesSciPy(t *testing.T) {
	for _, c := range scipyCases(t, "mann_whitney", 40) {
		method := stats.Exact
		if c.Options.Method == "asymptotic" {
			method = map[bool]stats.RankMethod{true: stats.Corrected, false: stats.Uncorrected}[c.Options.Continuity]
		}
		test := mannWhitney(t, c.X, c.Y)
		c.expect(t, "statistic", test.U(), c.Expected.Statistic)
		c.expect(t, "p-value", test.PValue(c.alternative(), method), c.Expected.PValue)
	}
}

func TestWelchMatchesSciPy(t *testing.T) {
	for _, c := range scipyCases(t, "welch_t", 20) {
		test, err := stats.NewWelch(c.X, c.Y)
		if err != nil {
			t.Fatalf("%s: %v", c.ID, err)
		}
		c.expect(t, "statistic", test.Difference/test.StandardError, c.Expected.Statistic)
		c.expect(t, "freedom", test.Freedom, c.Expected.DF)
		c.expect(t, "p-value", test.PValue(c.alternative()), c.Expected.PValue)

		// The interval that just reaches zero has the confidence that the p-value leaves.
		if p := test.PValue(stats.TwoSided); p > 1e-6 {
			if low, high := test.Interval(1 - p); min(math.Abs(low), math.Abs(high)) > 1e-6*test.StandardError {
				t.Errorf("%s: the interval at 1 − p is %g to %g, want an end at 0", c.ID, low, high)
			}
		}
	}
}
