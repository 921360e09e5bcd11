package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/cmd/internal/cli"
	"github.com/gavel-judge/gavel/internal/testserver/browsertest"
)

func TestMain(m *testing.M) { browsertest.Main(m) }

func TestBrowserFollowsARollback(t *testing.T) {
	tab := browsertest.Start(t, "http://127.0.0.1:")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	output, input := io.Pipe()
	defer output.Close()
	root := newRoot()
	root.SetArgs([]string{"--scenario=inaccurate", "--stay"})
	root.SetOut(input)
	exited := make(chan int, 1)
	go func() {
		exited <- cli.Run(ctx, root)
		input.Close()
	}()

	// The demo waits while its output is not read, so the page opens in mid-rollout however slow the browser is.
	var url string
	lines := bufio.NewScanner(output)
	for lines.Scan() && !strings.Contains(lines.Text(), "Started at") {
		if _, address, found := strings.Cut(lines.Text(), "browser: "); found {
			url = address
		}
	}
	tab.Open(url)
	tab.Await(`document.querySelector(".name > a")`)
	tab.Open(tab.Text(`document.querySelector(".name > a").href`))
	tab.Await(`(window.loadedOnce = document.title).includes("Progressing")`)
	// The rollout goes on for a moment after its outcome is shown, and an interrupt before its end is an error.
	ended := make(chan struct{})
	go func() {
		for lines.Scan() {
			if strings.Contains(lines.Text(), "The dashboard stays") {
				break
			}
		}
		close(ended)
		_, _ = io.Copy(io.Discard, output)
	}()

	tab.Await(`document.querySelector("#metric-errors details")`)
	tab.Text(`document.querySelector("#metric-errors summary").click()`)
	tab.Await(`document.querySelector("#verdict").innerText.startsWith("Rolled back") && !document.body.innerText.includes("not in the route yet")`)
	tab.Await(`document.querySelector("#live").innerText == "Live"`)
	for expression, want := range map[string]string{
		`window.loadedOnce !== undefined`:                                            "true",
		`document.title`:                                                             "classifier-inaccurate: Rolled back",
		`document.querySelector("#verdict").innerText`:                               "accuracy is",
		`document.querySelector(".summary tbody tr").innerText`:                      "Fail",
		`document.querySelector("#metric-errors details").innerText`:                 `istio_requests_total{`,
		`document.querySelector("#metric-accuracy details").textContent`:             `model_feedback_total{predicted_by="v2", correct="true"}`,
		`document.querySelector("#metric-p95 .bars").innerText`:                      " ms",
		`document.querySelector("#metric-accuracy .plot .band").getBBox().width > 0`: "true",
		`document.querySelector(".plot .observed").getBBox().width > 0`:              "true",
	} {
		if got := tab.Text(expression); !strings.Contains(got, want) {
			t.Errorf("%s is %q, want %q in it", expression, got, want)
		}
	}
	tab.Text(`document.querySelector("#metric-errors summary").click()`)
	tab.CheckLayouts("demo")
	if faults := tab.Faults(); len(faults) > 0 {
		t.Errorf("the browser reports:\n%s", strings.Join(faults, "\n"))
	}

	<-ended
	interrupt()
	if status := <-exited; status != int(cli.Rejected) {
		t.Errorf("exit status %d after a rollback", status)
	}
	tab.Await(`document.querySelector("#live").innerText == "Not live"`)
}
