// Package browsertest drives a real Chromium for tests, and holds every page to two rules:
// nothing is wrong in its console, and it asks for nothing from another origin.
package browsertest

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// patience is generous because tests share their machine.
const patience = 3 * time.Minute

// Tab ends with its test.
type Tab struct {
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	faults []string
}

func program() (string, error) {
	for _, name := range []string{os.Getenv("GAVEL_TEST_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		} else if name != "" && name == os.Getenv("GAVEL_TEST_CHROMIUM") {
			return "", err
		}
	}
	return "", errors.New("no Chromium is on PATH; install it, or set GAVEL_TEST_CHROMIUM")
}

// browser is the one that all tests of a package share. The first Start launches it.
var browser struct {
	once sync.Once
	ctx  context.Context
	err  error
	stop func()
}

// Main runs a package's tests, and then ends their browser. Call it from TestMain.
func Main(m *testing.M) {
	if m.Run(); browser.stop != nil {
		browser.stop()
	}
}

func launch() {
	path, err := program()
	if browser.err = err; err != nil {
		return
	}
	options := slices.Concat(chromedp.DefaultExecAllocatorOptions[:], []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("hide-scrollbars", true),
		// Whatever the browser itself would call on, no name resolves.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		// Chromium does not start as root with its sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	})
	allocator, stopBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeFirstTab := chromedp.NewContext(allocator)
	browser.ctx, browser.stop = ctx, func() {
		closeFirstTab()
		stopBrowser()
	}
	_, browser.err = chromedp.Run(ctx, chromedp.Title())
}

// Start opens a tab whose pages may load only what starts with origin.
func Start(t *testing.T, origin string) *Tab {
	t.Helper()
	if browser.once.Do(launch); browser.err != nil {
		t.Fatal(browser.err)
	}
	// A tab behind another would be hidden, and a hidden page is not kept current.
	ctx, closeTab := chromedp.NewContext(browser.ctx, chromedp.WithNewWindow(true))
	tab := &Tab{t: t, ctx: ctx}
	t.Cleanup(closeTab)
	tab.check(chromedp.Listen(ctx, func(event any) {
		if fault := faultIn(event, origin); fault != "" {
			tab.mu.Lock()
			defer tab.mu.Unlock()
			tab.faults = append(tab.faults, fault)
		}
	}))
	return tab
}

func faultIn(event any, origin string) string {
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		return fmt.Sprintf("exception: %s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception)
	case *runtime.EventConsoleAPICalled:
		return "console." + string(e.Type)
	case *log.EventEntryAdded:
		return string(e.Entry.Level) + ": " + e.Entry.Text
	case *network.EventRequestWillBeSent:
		if url := e.Request.URL; !strings.HasPrefix(url, origin) && !strings.HasPrefix(url, "data:") {
			return "outside request: " + url
		}
	}
	return ""
}

// Faults returns the console's messages and the outside requests so far.
func (tab *Tab) Faults() []string {
	tab.mu.Lock()
	defer tab.mu.Unlock()
	return slices.Clone(tab.faults)
}

func (tab *Tab) check(err error) {
	tab.t.Helper()
	if err != nil {
		tab.t.Fatal(err)
	}
}

func run[T any](tab *Tab, action chromedp.Action[T]) (T, error) {
	ctx, cancel := context.WithTimeout(tab.ctx, patience)
	defer cancel()
	return chromedp.Run(ctx, action)
}

// Run uses the tab for a subtest, which must not be parallel. A tab of its own would cost a process.
func (tab *Tab) Run(name string, test func(t *testing.T)) {
	parent := tab.t
	defer func() { tab.t = parent }()
	parent.Run(name, func(t *testing.T) {
		tab.t = t
		test(t)
	})
}

// Open loads a page.
func (tab *Tab) Open(url string) {
	tab.t.Helper()
	_, err := run(tab, chromedp.Navigate(url))
	tab.check(err)
}

// Text returns the value of a JavaScript expression, as a string.
func (tab *Tab) Text(expression string) string {
	tab.t.Helper()
	text, err := run(tab, chromedp.Evaluate[string]("String("+expression+")"))
	tab.check(err)
	return text
}

// Await waits until a JavaScript expression is true.
func (tab *Tab) Await(expression string) {
	tab.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		holds, err := run(tab, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			tab.t.Fatalf("%s: %v, on this page:\n%s", expression, cmp.Or(err, context.DeadlineExceeded), tab.Text("document.body.innerText"))
		}
	}
}

// Type presses keys, as on the element that has the focus.
func (tab *Tab) Type(keys string) {
	tab.t.Helper()
	_, err := run(tab, chromedp.KeyEvent(keys))
	tab.check(err)
}

//go:embed flaws.js
var findFlaws string

// Screenshots is the folder for pictures that GAVEL_TEST_SCREENSHOTS names, if it names one.
func Screenshots() string { return os.Getenv("GAVEL_TEST_SCREENSHOTS") }

// CheckLayouts requires the page to fit a phone, a narrow window and a desk with no word broken,
// to follow the colour scheme, and to have the contrast that WCAG asks of text.
// It saves a picture of each layout if there is a folder for Screenshots.
func (tab *Tab) CheckLayouts(name string) {
	tab.t.Helper()
	backgrounds := map[string]bool{}
	for _, layout := range []struct {
		width  int64
		scheme string
	}{{375, "dark"}, {830, "light"}, {1024, "dark"}, {1200, "light"}} {
		_, err := run(tab, chromedp.EmulateViewport(layout.width, 600))
		tab.check(err)
		_, err = chromedp.Call(tab.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: layout.scheme}},
		})
		tab.check(err)
		if flaws := tab.Text(fmt.Sprintf("(%s)(%d)", findFlaws, layout.width)); flaws != "" {
			tab.t.Errorf("%s, %s in a window of %d:\n%s", name, layout.scheme, layout.width, flaws)
		}
		backgrounds[tab.Text("getComputedStyle(document.body).backgroundColor")] = true
		if folder := Screenshots(); folder != "" {
			picture, err := run(tab, chromedp.FullScreenshot(100))
			tab.check(err)
			tab.check(os.WriteFile(filepath.Join(folder, fmt.Sprintf("%s-%d.png", name, layout.width)), picture, 0o666))
		}
	}
	if len(backgrounds) != 2 {
		tab.t.Errorf("%s has the same background in light and dark: %v", name, backgrounds)
	}
}
