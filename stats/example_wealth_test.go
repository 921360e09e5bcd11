package stats_test

import (
	"fmt"

	"github.com/gavel-judge/gavel/stats"
)

// Is X's rate more than half a point above Y's? The wealth may be checked after every batch,
// and reaches 100 in at most 1% of the cases where it is not.
func ExampleWealth() {
	effects, returns := []float64{0.01, 0.03}, make([]float64, 2)
	wealth := make(stats.Wealth, 2)
	wealth.Deposit(1, []float64{0.5, 0.5})

	for batch, events := range []float64{9, 7, 12, 8, 10} {
		p := stats.Proportions{
			X:      stats.Count{Events: events, Total: 300},
			Y:      stats.Count{Events: 27, Total: 2700},
			Centre: 0.01,
		}
		p.LogEvidence(returns, 0.005, effects, 3)
		wealth.Settle(returns, 3, 0)
		if wealth.Total() >= 100 {
			fmt.Println("yes, after batch", batch+1)
			break
		}
	}
	// Output: yes, after batch 5
}

func ExampleTotalVariation() {
	fmt.Printf("%.2f\n", stats.TotalVariation([]float64{0.5, 0.3, 0.2}, []float64{0.35, 0.3, 0.35}))
	// Output: 0.15
}
