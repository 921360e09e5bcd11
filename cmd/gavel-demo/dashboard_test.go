package main

import (
	"bufio"
	"context"
	"io"
	"strings"
	"testing"

	"github.com/gavel-judge/gavel/internal/cli"
	"github.com/gavel-judge/gavel/internal/testserver/browsertest"
)

// startDemo returns the dashboard's address as the demo prints it, and a function that ends the demo and returns its exit status.
func startDemo(t *testing.T, args ...string) (url string, interrupt func() int) {
	ctx, cancel := context.WithCancel(t.Context())
	output, input := io.Pipe()
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(input)
	status := make(chan int, 1)
	go func() {
		status <- cli.Run(ctx, root)
		input.Close()
	}()
	for lines := bufio.NewScanner(output); url == "" && lines.Scan(); {
		_, url, _ = strings.Cut(lines.Text(), "browser: ")
	}
	go func() { _, _ = io.Copy(io.Discard, output) }()
	return url, func() int {
		cancel()
		return <-status
	}
}

func TestBrowserFollowsARollback(t *testing.T) {
	// The browser starts first, since a busy machine can take longer over that than over the rollout.
	tab := browsertest.Start(t, "http://127.0.0.1:")
	url, interrupt := startDemo(t, "--scenario=inaccurate", "--stay")
	tab.Open(url)
	tab.Await(`document.querySelector(".name > a")`)
	tab.Open(tab.Text(`document.querySelector(".name > a").href`))
	if title := tab.Text(`window.loadedOnce = document.title`); strings.Contains(title, "Rolled back") {
		t.Fatalf("the rollout was over before the page opened: %s", title)
	}

	tab.Await(`document.querySelector("#metric-errors details")`)
	tab.Text(`document.querySelector("#metric-errors summary").click()`)
	tab.Await(`document.querySelector("#verdict").innerText.startsWith("Rolled back") && !document.body.innerText.includes("not in the route yet")`)
	for expression, want := range map[string]string{
		`window.loadedOnce !== undefined`:                                            "true",
		`document.querySelector("#live").innerText`:                                  "Live",
		`document.title`:                                                             "classifier-inaccurate: Rolled back",
		`document.querySelector("#verdict").innerText`:                               "accuracy is",
		`document.querySelector(".summary tbody tr").innerText`:                      "Fail",
		`document.querySelector("#metric-errors details").innerText`:                 `istio_requests_total{`,
		`document.querySelector("#metric-accuracy details").textContent`:             `model_feedback_total{destination_version="v2", correct="true"}`,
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

	if status := interrupt(); status != int(cli.Rejected) {
		t.Errorf("exit status %d after a rollback", status)
	}
	tab.Await(`document.querySelector("#live").innerText.startsWith("Not updated since")`)
}
