package judge

import "math"

// levelMemory is the share of a level's past that each interval keeps, when there is plenty of traffic.
const levelMemory = 0.88

// level follows the baseline's recent value. It is the centre of bets, and the reference of the watch.
type level struct {
	Sum, Num float64
	// Unrest is the mean square by which the value has strayed from the level, beyond sampling, in tolerances.
	Unrest float64
}

func (l *level) mean() float64 { return ratio(l.Sum, l.Num) }

// add takes an interval whose single values have the given variance. After a clear jump,
// such as an outage makes, it forgets the past and says so.
func (l *level) add(sum, num, variance, tolerance float64) (jumped bool) {
	if num < leastCount {
		return false
	}
	memory := levelMemory
	if l.Num > 0 {
		stray, noise := square((sum/num-l.mean())/tolerance), variance*(1/num+1/l.Num)/square(tolerance)
		// With little traffic, remember for as long as it takes to know the level to a sixth of the tolerance.
		memory = min(0.995, max(memory, 1-ratio(num*square(tolerance/6), variance)))
		jumped = stray > 16*noise && stray > 4
		if !jumped {
			l.Unrest += (min(4, max(-4, stray-noise)) - l.Unrest) / 16
		}
	}
	if jumped {
		l.forget()
	}
	l.Sum, l.Num = l.Sum*memory+sum, l.Num*memory+num
	return jumped
}

// forget keeps the value, but gives it no weight against the next interval.
func (l *level) forget() {
	if l.Num > leastCount {
		l.Sum, l.Num = l.mean()*leastCount, leastCount
	}
}

// watchMargin is how many tolerances the canary may exceed the level by when there is no control.
// It allows for the service's own unrest, and for the level's sampling error.
func (l *level) watchMargin(variance, tolerance float64) float64 {
	return 1.5 + 2.5*math.Sqrt(max(0, l.Unrest)) + math.Sqrt(ratio(variance, l.Num))/tolerance
}
