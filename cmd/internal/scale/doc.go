// Package scale holds the benchmarks of the built controller on a real kube-apiserver:
// `make bench-scale` runs many Experiments at once and a fleet of Deployments, and `make bench-release` times the start of a release.
package scale
