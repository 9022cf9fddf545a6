package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mxschmitt/playwright-go"
	"github.com/stretchr/testify/require"
)

var stopBrowser = func() {}

// browser is one Chromium for all tests. It can reach nothing but this host.
var browser = sync.OnceValues(func() (playwright.Browser, error) {
	node, err := exec.LookPath("node")
	if err != nil {
		return nil, err
	}
	chromium, err := exec.LookPath(cmp.Or(os.Getenv("STOKER_TEST_CHROMIUM"), "chromium"))
	if err != nil {
		return nil, err
	}
	cli, _ := filepath.Abs("../node_modules/playwright-core/cli.js")
	os.Setenv("PLAYWRIGHT_NODEJS_PATH", node)
	os.Setenv("PLAYWRIGHT_CLI_PATH", cli)
	driver, err := playwright.Run()
	if err != nil {
		return nil, err
	}
	stopBrowser = func() { _ = driver.Stop() }
	return driver.Chromium.Launch(playwright.BrowserTypeLaunchOptions{ExecutablePath: &chromium, Args: []string{
		"--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost, EXCLUDE *.localhost",
	}})
})

// tab is a page of the console. Anything in the browser's console fails the test, unless it is expected.
type tab struct {
	playwright.Page
	t    testing.TB
	base string

	mu       sync.Mutex
	noise    []string
	expected []string
}

var expect = playwright.NewPlaywrightAssertions(float64(patience.Milliseconds() / 4))

// newTab opens a page in a browser profile of its own.
func newTab(t testing.TB, base string) *tab {
	t.Helper()
	chromium, err := browser()
	require.NoError(t, err)
	profile, err := chromium.NewContext(playwright.BrowserNewContextOptions{
		Viewport: &playwright.Size{Width: 1440, Height: 900}, Permissions: []string{"clipboard-read", "clipboard-write"},
	})
	require.NoError(t, err)
	page, err := profile.NewPage()
	require.NoError(t, err)
	b := &tab{Page: page, t: t, base: base}
	hear := func(text string) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.noise = append(b.noise, text)
	}
	page.OnConsole(func(message playwright.ConsoleMessage) { hear(message.Text()) })
	page.OnPageError(func(err error) { hear(err.Error()) })
	page.OnDialog(func(dialog playwright.Dialog) { hear("dialog: " + dialog.Message()); _ = dialog.Dismiss() })
	t.Cleanup(func() {
		require.NoError(t, profile.Close())
		b.mu.Lock()
		defer b.mu.Unlock()
		require.Empty(t, slices.DeleteFunc(b.noise, func(text string) bool {
			return slices.ContainsFunc(b.expected, func(part string) bool { return strings.Contains(text, part) })
		}), "the browser's console is not clean")
	})
	return b
}

// signIn opens the console with the link that the server printed.
func (s *server) signIn() *tab {
	s.t.Helper()
	b := newTab(s.t, s.url)
	b.open(regexp.MustCompile(`/login\?code=\w+`).FindString(s.said()))
	return b
}

// allow names what the browser itself logs of a refusal that the test provokes.
func (b *tab) allow(parts ...string) { b.expected = append(b.expected, parts...) }

func (b *tab) ok(err error) {
	b.t.Helper()
	require.NoError(b.t, err)
}

func (b *tab) open(path string) {
	b.t.Helper()
	_, err := b.Goto(b.base + path)
	b.ok(err)
}

func (b *tab) role(role playwright.AriaRole, name string) playwright.Locator {
	return b.GetByRole(role, playwright.PageGetByRoleOptions{Name: name, Exact: new(true)})
}

func (b *tab) press(button string) {
	b.t.Helper()
	b.ok(b.role("button", button).Click())
}

func (b *tab) follow(link string) {
	b.t.Helper()
	b.ok(b.role("link", link).Click())
}

// confirm agrees to the dialog that is open.
func (b *tab) confirm() {
	b.t.Helper()
	b.ok(b.Locator("#confirm [value=yes]").Click())
}

func (b *tab) labelled(label string) playwright.Locator {
	return b.GetByLabel(label, playwright.PageGetByLabelOptions{Exact: new(true)})
}

func (b *tab) fill(label, text string) {
	b.t.Helper()
	b.ok(b.labelled(label).Fill(text))
}

func (b *tab) choose(label, value string) {
	b.t.Helper()
	_, err := b.labelled(label).SelectOption(playwright.SelectOptionValues{ValuesOrLabels: &[]string{value}})
	b.ok(err)
}

// sees waits for an element to hold a text.
func (b *tab) sees(selector, text string) {
	b.t.Helper()
	b.ok(expect.Locator(b.Locator(selector).First()).ToContainText(text))
}

func (b *tab) count(selector string, n int) {
	b.t.Helper()
	b.ok(expect.Locator(b.Locator(selector)).ToHaveCount(n))
}

func (b *tab) text(selector string) string {
	b.t.Helper()
	text, err := b.Locator(selector).First().TextContent()
	b.ok(err)
	return text
}

func (b *tab) eval(script string) any {
	b.t.Helper()
	result, err := b.Evaluate(script)
	b.ok(err)
	return result
}

// clusterID returns the id of the cluster whose page is open.
func (b *tab) clusterID() string {
	b.t.Helper()
	return b.text(".crumbs .mono")
}

// audit checks the page at both widths and in both themes: axe-core finds nothing serious, and nothing
// makes the page scroll sideways. With STOKER_TEST_SHOTS set to a folder, it leaves screenshots there.
func (b *tab) audit(name string) {
	b.t.Helper()
	axe, err := os.ReadFile("../node_modules/axe-core/axe.min.js")
	b.ok(err)
	b.eval("() => {" + string(axe) + "\n}")
	for _, width := range []int{390, 1440} {
		for _, scheme := range []*playwright.ColorScheme{playwright.ColorSchemeDark, playwright.ColorSchemeLight} {
			b.ok(b.SetViewportSize(width, 900))
			b.ok(b.EmulateMedia(playwright.PageEmulateMediaOptions{ColorScheme: scheme}))
			where := fmt.Sprintf("%s-%d-%s", name, width, *scheme)
			if (width == 390) == (scheme == playwright.ColorSchemeDark) { // axe is slow, so it sees each width and each scheme once
				require.Empty(b.t, b.eval(`async () => (await axe.run({preload: false})).violations
					.filter(v => v.impact === "serious" || v.impact === "critical")
					.flatMap(v => v.nodes.map(n => v.id + ": " + n.html + " " + n.failureSummary))`), where)
			}
			require.Equal(b.t, true, b.eval(`document.documentElement.scrollWidth <= innerWidth`), "%s scrolls sideways", where)
			if dir := os.Getenv("STOKER_TEST_SHOTS"); dir != "" {
				_, err := b.Screenshot(playwright.PageScreenshotOptions{Path: new(filepath.Join(dir, where+".png")), FullPage: new(true)})
				b.ok(err)
			}
		}
	}
}
