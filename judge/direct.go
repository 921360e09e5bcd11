package judge

import (
	"math"

	"github.com/gavel-judge/gavel/judge/internal/arith"
	"github.com/gavel-judge/gavel/judge/internal/variance"
	"github.com/gavel-judge/gavel/stats"
)

const (
	// A surplus counts as direct from minSigns intervals that say so. The count stops at
	// maxSigns, so that three against it end that, as three make a split wrong.
	minSigns, maxSigns = 2, 4
	// riseZ is how many standard errors tell a change of the share or of the baseline's requests from chance.
	riseZ = 3
	// doubtScatter is added to the measured scatter, since a few intervals often agree better than the next ones do.
	doubtScatter = 8
	// maxStep bounds what one step of the share adds to the scatter, in variances. A load test begins with a larger one.
	maxStep = 25
	// minTaken is how many intervals show that the baseline has lost requests, and not just a scrape.
	minTaken = 3
	// usualDrop is the part of its requests that a service may lose by itself from one minute to the next.
	usualDrop = 0.1
	// routedGain makes Routed follow about the last three intervals, which is all that is read before a rollout.
	routedGain = 1.0 / 3
)

// direct finds requests that go straight to the canary, past the route, as a load test's do. Like a wrong split they
// raise the canary's share, but they take nothing from the baseline. No label names them, so they are judged too.
type direct struct {
	// Routed is the number of requests that follow the route in one interval, going by the baseline's.
	Routed float32 `cbor:"routed,omitzero"`
	// Earlier counts the canary's requests among all before it had any weight, or at the previous one if it had a surplus there.
	// A route that is ignored keeps that share.
	Earlier stats.Count `cbor:"earlier,omitzero"`
	// Signs counts the intervals whose surplus was direct, less those that spoke against it.
	Signs int32 `cbor:"signs,omitzero"`
	// Dips counts the intervals in a row whose share was far below Earlier.
	Dips int32 `cbor:"dips,omitzero"`
	// Scatter sums the squared steps of the share from one interval to the next, in variances of independent
	// requests, and Steps counts them. Last is the previous interval at this weight.
	Scatter float64     `cbor:"scatter,omitzero"`
	Steps   float64     `cbor:"steps,omitzero"`
	Last    stats.Count `cbor:"last,omitzero"`
	// Kept sums the baseline's requests in the latest intervals with a surplus, and Surpluses counts those.
	Kept      float64 `cbor:"kept,omitzero"`
	Surpluses float64 `cbor:"surpluses,omitzero"`
}

func (d *direct) found() bool { return d.Signs >= minSigns }

// due is the number of requests that the baseline gets in one interval at the canary's weight.
func (d *direct) due(weight float64) float64 { return float64(d.Routed) * (1 - weight) }

func (d *direct) follow(routed float64) {
	if d.Routed == 0 {
		d.Routed = float32(routed)
	}
	d.Routed += routedGain * (float32(routed) - d.Routed)
}

// observeBefore takes an interval in which the canary has no weight.
func (d *direct) observeBefore(now stats.Count) {
	d.follow(now.Total - now.Events)
	d.scatter(now)
	// Pods that have just become ready, or a load test that has just begun, outdate the share so far.
	// A share that falls may only be a lost scrape, and the usual one would then seem to have risen.
	low, high := now.Wilson(riseZ)
	if d.Dips++; d.Earlier.Rate() <= high {
		d.Dips = 0
	} else if d.Dips <= lostScrapes {
		return
	}
	if !arith.Within(d.Earlier.Rate(), low, high) {
		d.Earlier, d.Dips = stats.Count{}, 0
	}
	d.Earlier = arith.Plus(arith.Shrink(d.Earlier, 1/variance.LevelMemory), now)
}

// scatter measures how much more the share moves than independent requests would make it,
// as it does when scrapes are out of step or requests come in bursts.
func (d *direct) scatter(now stats.Count) {
	if noise := arith.Bernoulli(arith.Plus(d.Last, now).Rate()); d.Last.Total > 0 && noise > 0 {
		step := arith.Square(now.Rate()-d.Last.Rate()) / noise / (1/now.Total + 1/d.Last.Total)
		d.Scatter = d.Scatter*variance.SwingMemory + min(maxStep*d.dispersion(), step)
		d.Steps = d.Steps*variance.SwingMemory + 1
	}
	d.Last = now
}

func (d *direct) dispersion() float64 { return max(1, (d.Scatter+doubtScatter)/max(1, d.Steps)) }

// leave ends a step.
func (d *direct) leave(s *split) {
	if _, high := s.band(); s.Settled.Rate() > high {
		d.Earlier = s.Settled
	} else if s.Settled.Total > 0 {
		d.Earlier = stats.Count{}
	}
	d.Last, d.Kept, d.Surpluses = stats.Count{}, 0, 0
}

// explains takes an interval at a partial weight, and says whether the canary's surplus in it is direct.
func (d *direct) explains(now stats.Count, s *split) bool {
	baseline, due := now.Total-now.Events, d.due(s.Weight)
	_, high := s.band()
	surplus, isDirect := now.Rate() > high, false
	d.scatter(now)
	if d.found() {
		isDirect = baseline >= min(due/stickiness, due-riseZ*math.Sqrt(due))
	} else if surplus {
		d.Kept, d.Surpluses = d.Kept*variance.LevelMemory+baseline, d.Surpluses*variance.LevelMemory+1
		isDirect = d.Routed > 0 && d.keepsBaseline(now.Rate(), s.Weight) && d.hasRisen(now, s)
		if d.Surpluses > minTaken && d.Kept/d.Surpluses < d.due((s.Weight+s.Settled.Rate())/2) {
			// The surplus is taken from the baseline. That stays so if the service grows, until the share rises again.
			d.Earlier = s.Settled
		}
	}
	if isDirect {
		d.Signs = min(maxSigns, d.Signs+1)
	} else {
		d.Signs = max(0, d.Signs-1)
	}
	// While the share as a whole is too high, an interval without a surplus is chance, and no measure of the route.
	if isDirect && d.found() || !surplus && s.Settled.Rate() <= high {
		d.follow(baseline / (1 - s.Weight))
		d.Kept, d.Surpluses = 0, 0
	}
	return surplus && d.found()
}

// keepsBaseline reports whether the baseline has the requests that the weight leaves it,
// and clearly more than the canary's share would.
func (d *direct) keepsBaseline(share, weight float64) bool {
	kept, due, left := d.Kept/d.Surpluses, d.due(weight), d.due(share)
	// Routed is worth about 1/routedGain intervals.
	noise := math.Sqrt(d.dispersion() * left * (1/d.Surpluses + routedGain*(1-share)))
	least := max(min((due+left)/2, (1-usualDrop)*due), left+riseZ*noise)
	// Far more than is due shows only that the service was not yet at its usual pace before.
	return arith.Within(kept, least, stickiness*due+riseZ*math.Sqrt(due))
}

// hasRisen reports whether the canary's share is above the earlier one, by more than the noise in both.
// The latest interval must agree, so that a single one does not count twice.
func (d *direct) hasRisen(now stats.Count, s *split) bool {
	_, bound := s.band()
	if _, high := d.Earlier.Wilson(riseZ); d.Earlier.Total == 0 || high < bound {
		return true
	}
	// The test is repeated in every interval, which takes one more standard error.
	earlier, share := d.Earlier.Rate(), s.Settled.Rate()
	_, high := arith.Shrink(d.Earlier, d.dispersion()).Wilson(riseZ + 1)
	low, _ := arith.Shrink(s.Settled, d.dispersion()).Wilson(riseZ + 1)
	return share-earlier > math.Hypot(high-earlier, share-low) && now.Rate() > (earlier+share)/2
}

// hidesBaseline says that direct requests outnumber routed ones, which are too few to be missed in one interval.
func (d *direct) hidesBaseline(weight float64) bool { return d.found() && d.due(weight) < minDue }

// routedOf leaves out the canary's direct requests, which at 100% would hide a baseline that still has its traffic.
func (d *direct) routedOf(now stats.Count) stats.Count {
	baseline := now.Total - now.Events
	canary := min(now.Events, max(0, d.due(0)-baseline))
	return stats.Count{Events: canary, Total: canary + baseline}
}
