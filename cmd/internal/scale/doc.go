// Package scale holds the benchmark that `make bench-scale` runs: the built
// controller with many Experiments at once, on a real kube-apiserver.
package scale
