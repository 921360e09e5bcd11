package bias

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/variance"
)

const (
	// keptPhases bounds the state.
	keptPhases = 5
	// Load matters when the baseline's own jumps lean that way by so many standard errors, and all the data by these
	// log odds. The difference between the versions is not enough: it also grows when only the canary suffers from load.
	leanZ, loadEvidence = 1.5, 3
	// leastIdler is how much better an idler canary must have been to speak for that. Pods differ by less.
	leastIdler = 0.08
	// sureZ is the standard errors by which the baseline's jumps must show it, to excuse what cannot be measured.
	sureZ = 2.6
	// agreeZ is how far the versions' difference may take the estimate from what the baseline alone shows.
	agreeZ = 2.5
	// overload is the factor on the baseline's highest load beyond which nothing is known.
	overload = 1.1
	// Up to nearlyKnown times that load, an effect within possibleZ standard errors of the estimate is possible.
	// A canary that is sized for its weight stays that near, even while the service grows.
	nearlyKnown, possibleZ = 1.3, 2.5
	// busierHour is the most by which the service is taken to grow by itself during a rollout.
	busierHour = 1.6
	// farBusier is the factor between two loads from which that may show, though the baseline's jumps were too small to.
	farBusier = 1.5
	// misfit is the part of an effect that is doubted where the baseline has never had the canary's load.
	misfit = 0.15
	// maxUnseen is the most intervals that a jump may span. In more, or in a watch, an outage may come or go.
	maxUnseen = 8
	// stepNoise is the least doubt about the versions' difference in one phase.
	stepNoise = 0.005
	// fineDifference is how well a phase remembers for long enough to know that difference: about as pods differ.
	fineDifference = 0.015
)

// Side is one version's instances in one interval.
type Side struct {
	// Estimate is the log of their value.
	Estimate
	// Load is the requests of one instance.
	Load float64
}

// phase is a stretch at one weight.
type phase struct {
	// Jump is that of the baseline, when its load went From one level To another.
	Jump Estimate `cbor:"jump,omitzero"`
	From float64  `cbor:"from,omitzero"`
	To   float64  `cbor:"to,omitzero"`
	// Difference is the canary's from the baseline, at these loads.
	Difference Estimate `cbor:"difference,omitzero"`
	Baseline   float64  `cbor:"baseline,omitzero"`
	Canary     float64  `cbor:"canary,omitzero"`
}

// scatter is that of the difference between the versions in the present phase.
type scatter struct {
	// Count and Precision sum the intervals and their precisions, with the weights that they have in the average.
	Count     float64 `cbor:"count,omitzero"`
	Precision float64 `cbor:"precision,omitzero"`
	// Squares sums what sampling does not explain of their squared distances from it, and Freedom counts those.
	Squares float64 `cbor:"squares,omitzero"`
	Freedom float64 `cbor:"freedom,omitzero"`
}

// Load learns how a metric follows the load of an instance, from what happens when the traffic shifts.
type Load struct {
	Level track `cbor:"level,omitzero"`
	// Phases has the present one first. Looks counts its intervals.
	Phases  [keptPhases]phase `cbor:"phases,omitzero"`
	Looks   int32             `cbor:"looks,omitzero"`
	Scatter scatter           `cbor:"scatter,omitzero"`
	// Unseen counts the intervals since the baseline last had settled data.
	Unseen int32 `cbor:"unseen,omitzero"`
	// Baseline and Canary are the latest loads.
	Baseline float64 `cbor:"baseline,omitzero"`
	Canary   float64 `cbor:"canary,omitzero"`
	// Effect is the log of what the difference in load adds to the canary's value. It is known if load matters.
	Effect Estimate `cbor:"effect,omitzero"`
	// Possible is the most that it may add, if the canary's instances are the busier ones, whether or not it is known.
	Possible float64 `cbor:"possible,omitzero"`
	// Beyond says that load surely matters, and that the canary has more than the baseline has ever had.
	Beyond bool `cbor:"beyond,omitzero"`
}

// Shift marks a change of the weight.
func (l *Load) Shift() {
	if l.Looks > 0 {
		copy(l.Phases[1:], l.Phases[:])
	}
	l.Level.shift()
	l.Phases[0], l.Scatter, l.Looks, l.Canary = phase{From: l.Baseline}, scatter{}, 0, 0
}

// Observe takes an interval. A side is empty if it has no settled data.
func (l *Load) Observe(baseline, canary Side, shape *Shape) {
	l.Level.tick()
	now := &l.Phases[0]
	if l.Unseen++; l.Unseen > maxUnseen || canary.Known() && !baseline.Known() {
		l.Level.Before = Estimate{}
	}
	if baseline.Known() {
		l.Unseen = 0
		if l.Looks++; l.Looks == 1 {
			l.Baseline = 0
		}
		l.Level.add(baseline.Estimate)
		follow(&l.Baseline, baseline.Load, 0.5)
		// More intervals help as long as they average out more noise than the level has gained since the shift.
		if jump := l.Level.jump(); l.Looks <= shape.settling || jump.Known() && jump.Variance < now.Jump.Variance {
			now.Jump, now.To = jump, l.Baseline
		}
	}
	if !canary.Known() {
		return
	}
	follow(&l.Canary, canary.Load, 0.5)
	if baseline.Known() {
		gain := l.followDifference(Estimate{canary.Value - baseline.Value, canary.Variance + baseline.Variance})
		follow(&now.Baseline, baseline.Load, gain)
		follow(&now.Canary, canary.Load, gain)
		// A few instances' requests are noisy, and their ratio to the baseline's lasts.
		l.Canary = l.Baseline * now.Canary / now.Baseline
	}
	l.estimate(shape, !baseline.Known())
}

// followDifference gives the interval's part in the average. A queue is far noisier at one load than at another,
// so each phase measures its own noise, from a start at the baseline's.
func (l *Load) followDifference(seen Estimate) (gain float64) {
	now, s := &l.Phases[0].Difference, &l.Scatter
	if s.Count > 0 {
		s.Squares += arith.Square(seen.Value-now.Value)/(1+1/s.Count) - seen.Variance
		s.Freedom++
	}
	beyondSampling := (2*l.Level.unrest() + max(0, s.Squares)) / (1 + s.Freedom)
	memory := max(variance.LevelMemory, 1-arith.Square(fineDifference)/(seen.Variance+beyondSampling))
	s.Count, s.Precision = s.Count*memory+1, s.Precision*memory+1/seen.Variance
	gain = 1 / seen.Variance / s.Precision
	*now = Estimate{now.Value + gain*(seen.Value-now.Value), 1/s.Precision + beyondSampling/s.Count}
	return gain
}

func follow(level *float64, value, gain float64) {
	if *level == 0 {
		gain = 1
	}
	*level += gain * (value - *level)
}

// Difference is the log of the canary's value over the baseline's at this weight, whatever their loads.
func (l *Load) Difference() Estimate { return l.Phases[0].Difference }

// Strain is how far that has grown since the canary's instances were last far less busy, if they are now also
// far busier than the baseline's. It is 0 otherwise.
func (l *Load) Strain() float64 {
	now := &l.Phases[0]
	if !now.Difference.Known() || now.Canary < farBusier*now.Baseline {
		return 0
	}
	for _, before := range l.Phases[1:] {
		if before.Difference.Known() && now.Canary >= farBusier*before.Canary {
			return now.Difference.Value - before.Difference.Value
		}
	}
	return 0
}

// Idler is how much better the canary surely was than the baseline while its instances were far less busy.
// If that was for their load, as much more of it would make them worse.
func (l *Load) Idler() (better float64) {
	for _, p := range l.Phases[1:] {
		if p.Difference.Known() && p.Baseline >= farBusier*p.Canary {
			better = max(better, -p.Difference.Value-leanZ*math.Sqrt(p.Difference.Variance))
		}
	}
	return better
}

// Excess is the canary's load over the highest that the baseline is known at, if that is well above 1, or else 0.
func (l *Load) Excess() float64 {
	if _, most := l.span(); l.Canary > overload*most {
		return arith.Ratio(l.Canary, most)
	}
	return 0
}

// span is the range of the loads that the baseline has had.
func (l *Load) span() (least, most float64) {
	least, most = l.jumped()
	return min(least, l.Baseline), max(most, l.Baseline)
}

// jumped is the range of the loads between which it has jumped.
func (l *Load) jumped() (least, most float64) {
	least = math.Inf(1)
	for i := range l.Phases {
		if p := &l.Phases[i]; p.Jump.Known() {
			least, most = min(least, p.From, p.To), max(most, p.From, p.To)
		}
	}
	return least, most
}

func (l *Load) estimate(shape *Shape, alone bool) {
	l.Effect, l.Possible, l.Beyond = Estimate{}, 0, false
	least, most := l.span()
	if least == most {
		return
	}
	between := func(from, to float64) terms { return shape.between(from/most, to/most) }
	unknown := func(load float64) bool { return shape.saturates && load > overload*most }
	curve, flat := newFit(shape.size), newFit(0)
	for i := range l.Phases {
		if p := &l.Phases[i]; p.Jump.Known() {
			curve.add(between(p.From, p.To), p.Jump)
			flat.add(terms{}, p.Jump)
		}
	}
	jumped := between(l.jumped())
	rise := curve.at(jumped)
	z := rise.Value / math.Sqrt(rise.Variance)
	if !shape.saturates {
		z = math.Abs(z)
	}
	// A canary that was better while it was idler speaks for the load as the baseline's jumps do.
	mirrored := shape.saturates && l.Idler() > leastIdler
	leans := z > leanZ || z > -leanZ && mirrored
	busier := l.Canary > l.Baseline
	if !leans && !busier {
		return
	}
	now := between(l.Baseline, l.Canary)
	own := curve.at(now)
	for i := range l.Phases {
		if p := &l.Phases[i]; p.Difference.Known() && !unknown(p.Canary) {
			seen := Estimate{p.Difference.Value, p.Difference.Variance + arith.Square(stepNoise)}
			curve.add(between(p.Baseline, p.Canary).ofCanary(), seen)
			flat.add(terms{}.ofCanary(), seen)
		}
	}
	effect := curve.at(now)
	if effect.Value-own.Value > agreeZ*math.Sqrt(own.Variance) {
		effect = own // the rest is the canary's own
	}
	if busier && l.Canary < nearlyKnown*most {
		l.Possible = max(0, effect.Value) + possibleZ*math.Sqrt(effect.Variance)
	}
	// An outage that begins or ends with a shift makes a jump too, which the versions' difference then belies.
	// And more load never helps, so a curve that says so has been bent by something else.
	borneOut, bent := curve.at(jumped).Value > rise.Value/2, shape.saturates && busier && effect.Value < 0
	l.Beyond = z > sureZ && borneOut && unknown(l.Canary)
	if !leans || bent || curve.logChance-flat.logChance < loadEvidence {
		return
	}
	if l.Effect = effect; shape.saturates && busier && !mirrored && z < sureZ {
		// Only the canary shows the rise, as it would if it alone suffered from load.
		l.Effect = own
	}
	unseen := curve.at(between(min(most, max(least, l.Canary)), l.Canary))
	l.Effect.Variance += arith.Square(misfit*unseen.Value) + arith.MinCount
	if alone && shape.saturates && l.Canary > most {
		// With no baseline beside it, the canary may meet a busier hour than the baseline has had.
		// The curve may then go on rising twice as steeply as in its last tenth.
		beyond := 2 * 10 * (min(busierHour, l.Canary/most) - 1) * curve.at(between(0.9*most, most)).Value
		l.Effect.Variance += arith.Square(beyond)
	}
}
