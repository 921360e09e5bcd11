package bias

// OwnDifference is the versions' difference at this weight, less what the baseline's jumps alone put down to load.
// Effect also learns from the canary, and so takes in harm that grows with the canary's load. This does not.
func (l *Load) OwnDifference(shape *Shape) Estimate {
	seen := l.Difference()
	least, most := l.span()
	if least == most || !seen.Known() {
		return Estimate{}
	}
	curve := newFit(shape.size)
	for _, p := range l.Phases {
		if p.Jump.Known() {
			curve.add(shape.between(p.From/most, p.To/most), p.Jump)
		}
	}
	effect := curve.at(shape.between(l.Baseline/most, l.Canary/most))
	return Estimate{seen.Value - effect.Value, seen.Variance + effect.Variance}
}
