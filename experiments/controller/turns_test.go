package controller

import (
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSlowWorkGivesUpItsTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace, hang := make(turns, 2), make(chan struct{})
		defer close(hang)
		var started atomic.Int32
		take := func(urgent chan struct{}) {
			_ = pace.take(t.Context(), urgent, func() error { started.Add(1); <-hang; return nil })
		}
		expect := func(when string, want int32) {
			if synctest.Wait(); started.Load() != want {
				t.Errorf("%s, %d have started, want %d", when, started.Load(), want)
			}
		}
		for range 4 {
			go take(nil)
		}
		expect("at first", 2)
		urgent := make(chan struct{}, 1)
		urgent <- struct{}{}
		go take(urgent)
		expect("after a command", 3)
		time.Sleep(longestTurn)
		expect("after the longest turn", 5)
	})
}

func TestAPanicIsOneExperimentsError(t *testing.T) {
	pace := make(turns, 1)
	err := pace.take(t.Context(), nil, func() error { panic("broken") })
	if err == nil || !strings.Contains(err.Error(), "broken") || len(pace) != 0 {
		t.Errorf("got %v, with %d turns taken", err, len(pace))
	}
}
