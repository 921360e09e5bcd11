// Package cli holds what all commands share: exit statuses, the output flag and kubectl's flags.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gavel-judge/gavel/experiments/api/v1alpha1"
)

// stopGrace lets a command that has seen a signal print its last lines, and is too short for anyone to send another.
const stopGrace = time.Second

// Exit is an outcome that a command has already shown. Returned as an error, it only sets the exit status.
type Exit int

// The exit statuses besides 0.
const (
	Rejected  Exit = 1 // failed or rolled back
	BadInput  Exit = 2 // bad input, or an error
	Undecided Exit = 3
)

func (e Exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Outcome gives a rollout's phase as a command's result.
func Outcome(phase v1alpha1.Phase) error {
	switch {
	case phase == v1alpha1.Promoted:
		return nil
	case phase.Ended():
		return Rejected
	}
	return Undecided
}

// Main runs a command until it ends or is interrupted, and returns the exit status.
func Main(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal kills a command that is slow to clean up.
	context.AfterFunc(ctx, stop)
	return Run(ctx, root)
}

// Run runs a command, prints its error, and returns the exit status.
func Run(ctx context.Context, root *cobra.Command) int {
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	err := execute(ctx, root)
	var exit Exit
	if err != nil && !errors.As(err, &exit) {
		fmt.Fprintf(root.ErrOrStderr(), "%s: %v\n", root.Name(), err)
		exit = BadInput
	}
	return int(exit)
}

// lingerKey finds the flag that Linger sets.
type lingerKey struct{}

// Linger says that a command has work to finish or undo after a signal, and so must be waited for.
func Linger(ctx context.Context) {
	if lingers, found := ctx.Value(lingerKey{}).(*atomic.Bool); found {
		lingers.Store(true)
	}
}

// execute abandons a command that outlasts its context, as one does that is blocked on a file or decoding it.
func execute(ctx context.Context, root *cobra.Command) error {
	var lingers atomic.Bool
	ended := make(chan error, 1)
	go func() { ended <- root.ExecuteContext(context.WithValue(ctx, lingerKey{}, &lingers)) }()
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-ended:
		return err
	case <-time.After(stopGrace):
	}
	if lingers.Load() {
		return <-ended
	}
	return errors.New("interrupted")
}

// Args requires exactly n arguments, and shows the usage line otherwise.
func Args(n int) cobra.PositionalArgs { return ArgsBetween(n, n) }

// ArgsBetween is the same for a range.
func ArgsBetween(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("got %d arguments; usage: %s", len(args), cmd.UseLine())
		}
		return nil
	}
}

// Output is the value of the -o flag.
type Output struct{ JSON bool }

// Bind adds the flag to a command and its subcommands.
func (o *Output) Bind(cmd *cobra.Command) {
	cmd.PersistentFlags().VarP(o, "output", "o", "output format: text or json")
}

func (o *Output) String() string {
	if o.JSON {
		return "json"
	}
	return "text"
}

// Set implements pflag.Value.
func (o *Output) Set(format string) error {
	if format != "text" && format != "json" {
		return errors.New("use text or json")
	}
	o.JSON = format == "json"
	return nil
}

// Type implements pflag.Value.
func (o *Output) Type() string { return "format" }

// Print writes the document if JSON is asked for, and otherwise the text.
func (o *Output) Print(w io.Writer, document any, text string) error {
	if o.JSON {
		return WriteJSON(w, document)
	}
	_, err := io.WriteString(w, text)
	return err
}

// WriteJSON prints one indented JSON document.
func WriteJSON(w io.Writer, document any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(document)
}

// IsTerminal reports whether a person is watching w.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
