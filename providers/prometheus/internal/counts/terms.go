package counts

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/gavel-judge/gavel/providers/prometheus/internal/store"
)

const (
	// OwnLabels begins the names of the labels that Gavel's queries write.
	OwnLabels = "gavel"
	// termLabel says which term of a query a series answers.
	termLabel     = OwnLabels
	termSeparator = "\nor "
)

// Term is one expression of a query, and what to do with its series.
type Term struct {
	Expression string
	Accept     func(labels store.Labels, value float64)
}

// Evaluate sends the terms in order, in as few queries as their length allows.
func (r Reader) Evaluate(ctx context.Context, at time.Time, terms []Term) error {
	tagged := make([]string, len(terms))
	for i, t := range terms {
		tagged[i] = tag(t.Expression, strconv.Itoa(i))
	}
	return r.Client.QueryAll(ctx, tagged, termSeparator, at, func(s store.Series) {
		if i, err := strconv.Atoi(s.Labels.Get(termLabel)); err == nil && 0 <= i && i < len(terms) {
			terms[i].Accept(s.Labels, s.Points[0].Value)
		}
	})
}

func tag(expression, value string) string {
	return fmt.Sprintf(`label_replace(%s, %q, %q, "", "")`, expression, termLabel, value)
}
