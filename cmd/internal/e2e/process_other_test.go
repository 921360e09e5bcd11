//go:build !linux

package e2e

import "os/exec"

// dieWithParent asks for nothing: only Linux can tie a process to its parent.
func dieWithParent(*exec.Cmd) {}
