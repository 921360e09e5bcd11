// Package stats has the tests, bounds and distances behind Gavel's verdicts. It knows nothing of canaries.
//
// Its sequential tests are bets. Each batch of data gives a return ([Proportions], [Normal]) that is
// fair or worse if a hypothesis holds, so a large [Wealth] refutes the hypothesis however often it is looked at.
package stats
