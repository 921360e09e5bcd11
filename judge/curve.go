package judge

import (
	"math"
	"slices"
	"sort"
)

// curve is a latency distribution known at a few edges. Between them it is taken as lognormal.
type curve struct {
	edges []float64 // positive and rising
	above []float64 // the weight above each edge, out of total
	total float64
}

func probit(p float64) float64 { return math.Sqrt2 * math.Erfinv(2*p-1) }

// tailOf is the share of a standard normal above z.
func tailOf(z float64) float64 { return math.Erfc(z/math.Sqrt2) / 2 }

func (c curve) share(i int) float64 { return min(1, max(0, ratio(c.above[i], c.total))) }

// farthest stands in for the probit of an edge with nothing on one side of it.
const farthest = 3.8

// z is the probit of the share at or below edge i.
func (c curve) z(i int) float64 {
	z := -probit(c.share(i))
	if math.IsInf(z, 0) {
		return math.Copysign(farthest, z)
	}
	return z
}

// bucket is the index of the first edge at or above the quantile q, or the number of edges.
func (c curve) bucket(q float64) int {
	i := 0
	for i < len(c.edges) && c.share(i) > 1-q {
		i++
	}
	return i
}

// slope is the rise of the probit for each unit of log latency, in the bucket that ends at edge i.
func (c curve) slope(i int) float64 {
	return max(0.05, (c.z(i)-c.z(i-1))/math.Log(c.edges[i]/c.edges[i-1]))
}

// resolved says whether the bucket that ends at edge i has enough requests on both sides for its slope to be known.
func (c curve) resolved(i int, samples float64) bool {
	least := max(0.004, 3/samples)
	return i > 0 && i < len(c.edges) && 1-c.share(i-1) >= least && c.share(i) >= least
}

// quantile is the last edge when q lies above it, and 0 when there are no edges.
func (c curve) quantile(q float64) float64 {
	switch i := c.bucket(q); {
	case len(c.edges) == 0:
		return 0
	case i == len(c.edges):
		return c.edges[i-1]
	case i == 0:
		return c.edges[0] * ratio(q, 1-c.share(0))
	default:
		below := c.z(i - 1)
		along := ratio(probit(q)-below, c.z(i)-below)
		return c.edges[i-1] * math.Pow(c.edges[i]/c.edges[i-1], min(1, max(0, along)))
	}
}

// shareAbove is exact at an edge.
func (c curve) shareAbove(x float64) float64 {
	switch i := sort.SearchFloat64s(c.edges, x); {
	case len(c.edges) == 0:
		return 0
	case i == len(c.edges):
		return c.share(i - 1)
	case c.edges[i] == x:
		return c.share(i)
	case i == 0:
		return 1 - (1-c.share(0))*x/c.edges[0]
	default:
		return min(c.share(i-1), max(c.share(i), tailOf(c.z(i)-c.slope(i)*math.Log(c.edges[i]/x))))
	}
}

// rungs are where a ladder wants its edges, as factors of its anchor: close together near the quantile.
var rungs = [...]float64{1. / 50, 1. / 12, 1. / 5, 1 / 2.8, 1 / 1.9, 1 / 1.45, 1 / 1.2, 1, 1.15, 1.35, 1.65, 2.2, 3.2, 5, 9, 20, 100}

// rungValues holds one number for each edge of a ladder.
type rungValues [len(rungs)]float64

// ladder is the few bucket edges at which histograms are pooled, however many each interval has.
type ladder struct {
	Edges  rungValues // those in use come first, and the rest are 0
	Anchor float64
}

func (l *ladder) edges() []float64 {
	if n := slices.Index(l.Edges[:], 0); n >= 0 {
		return l.Edges[:n]
	}
	return l.Edges[:]
}

// fitted picks the edge nearest to each rung, among the ladder's own and those of an interval.
// The anchor follows the quantile only when that has moved far, so the edges soon stop changing.
func (l *ladder) fitted(bounds []float64, quantile float64) ladder {
	next := ladder{Anchor: l.Anchor}
	if quantile > 0 && !within(quantile, l.Anchor/1.6, l.Anchor*1.6) {
		next.Anchor = quantile
	}
	n, own := 0, l.edges()
	for _, rung := range rungs {
		want := next.Anchor * rung
		edge := nearer(want, nearest(own, want), nearest(bounds, want))
		if edge > 0 && (n == 0 || edge > next.Edges[n-1]) {
			next.Edges[n] = edge
			n++
		}
	}
	return next
}

// nearest is the edge with the smallest ratio to want, or 0 when there is none.
func nearest(edges []float64, want float64) float64 {
	i := 0
	for i < len(edges)-1 && edges[i]*edges[i+1] < want*want {
		i++
	}
	if len(edges) == 0 {
		return 0
	}
	return edges[i]
}

func nearer(want, a, b float64) float64 {
	if a == 0 || b > 0 && max(b/want, want/b) < max(a/want, want/a) {
		return b
	}
	return a
}

// sharesAt writes the curve's share above each of edges, which rise, to dst.
func (c curve) sharesAt(dst *rungValues, edges []float64) {
	*dst = rungValues{}
	i := 0
	for k, edge := range edges {
		for i < len(c.edges) && c.edges[i] < edge {
			i++
		}
		if i < len(c.edges) && c.edges[i] == edge {
			dst[k] = c.share(i)
		} else {
			dst[k] = c.shareAbove(edge)
		}
	}
}
