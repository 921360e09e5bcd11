// Command gavel is the canary judge: its controller, and the commands that check, steer and replay rollouts.
package main

import (
	"os"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
)

func main() { os.Exit(cli.Main(cli.AsInvoked(newRoot(), os.Args))) }
