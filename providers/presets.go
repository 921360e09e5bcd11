package providers

// GoesByBackend reports whether a preset knows a version by its backend, which only the route tells, and not by its pods.
func GoesByBackend(preset string) bool {
	return preset == "traefik" || preset == "emissary" || preset == "ingress-nginx"
}
