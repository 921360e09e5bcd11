package split

import "slices"

// Write stores a changed split in its destinations' "weight" fields: both versions' weights,
// even 0, and those of the others that differ. The new split may have more destinations.
func Write(destinations []map[string]any, from, to Split) {
	if slices.Equal(from, to) {
		return
	}
	for i, fields := range destinations {
		if to[i].Side != Other || to[i] != from[i] {
			fields["weight"] = to[i].Weight
		}
	}
}

// Without returns the destinations that are not a side's.
func Without[D any](destinations []D, s Split, side Side) []D {
	var kept []D
	for i, destination := range destinations {
		if s[i].Side != side {
			kept = append(kept, destination)
		}
	}
	return kept
}
