package commandline_test

import (
	"testing"

	"github.com/gavel-judge/gavel/experiments/commandline"
	"github.com/gavel-judge/gavel/internal/formats/printable"
)

func TestAPersonsNoteNeverBecomesACommand(t *testing.T) {
	sentence := printable.Done("paused", "ada", "do not run `gavel promote`") + "; `gavel resume` goes on"
	const want = "paused by ada (do not run 'gavel promote'); `gavel resume reviews -n shop` goes on"
	if got := (commandline.Target{Namespace: "shop", Name: "reviews"}).Complete(sentence); got != want {
		t.Errorf("got %q", got)
	}
}
