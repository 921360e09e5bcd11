package e2e

import (
	"os/exec"
	"syscall"
)

// dieWithParent leaves no program behind when a test panics or times out.
func dieWithParent(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
