package store

// Label is one name and value.
type Label struct{ Name, Value string }

// Labels are those of a series.
type Labels []Label

// Get returns a label's value, which is empty if it is absent.
func (l Labels) Get(name string) string {
	for _, label := range l {
		if label.Name == name {
			return label.Value
		}
	}
	return ""
}

// First returns the value of the first of the named labels that is present.
func (l Labels) First(names []string) string {
	for _, name := range names {
		if value := l.Get(name); value != "" {
			return value
		}
	}
	return ""
}

// Series is one element of a reply. That of an instant vector or a scalar has one point.
type Series struct {
	Labels Labels
	Points []Point
}

// Point is one sample.
type Point struct {
	// Time is in Unix milliseconds.
	Time int64
	// Value is a native histogram's count.
	Value     float64
	Histogram *Histogram
}

// Histogram is a native histogram.
type Histogram struct {
	Sum     float64
	Buckets []Bucket
}

// Bucket counts the values above Lower and up to Upper.
type Bucket struct{ Lower, Upper, Count float64 }
