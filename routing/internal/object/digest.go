package object

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// digestField is the one field of a spec that Reduce has shrunk. No real spec has it.
const digestField = "gavelDigest"

// Digest is a short name for the content of some fields, the same before and after Reduce.
func Digest(fields Fields) string {
	if known := String(fields, digestField); known != "" {
		return known
	}
	text, _ := json.Marshal(fields) // they came from JSON, and the keys are written in order
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}

// Reduce returns what a cache can keep in place of fields that are only ever compared.
func Reduce(fields Fields) Fields { return Fields{digestField: Digest(fields)} }

// Images returns the part of a pod's spec that can change while the pod runs.
func Images(podSpec Fields) Fields {
	if String(podSpec, digestField) != "" {
		return podSpec
	}
	images := Fields{}
	for _, container := range Items(podSpec, "containers") {
		images[String(container, "name")] = String(container, "image")
	}
	return images
}

// Key identifies a route by its place and the requests that it takes, so that it is known after a move or a rewrite.
func Key(place string, matches []Fields) string {
	text, _ := json.Marshal(matches) // they were decoded from JSON
	sum := sha256.Sum256(append([]byte(place), text...))
	return fmt.Sprintf("%x", sum[:6])
}
