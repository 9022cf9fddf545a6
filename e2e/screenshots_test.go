//go:build screenshots

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mxschmitt/playwright-go"
)

// TestScreenshots remakes the README's pictures, from a real cluster at work.
func TestScreenshots(t *testing.T) {
	s := newServer(t, "")
	s.port, s.url = "8080", "http://localhost:8080"
	s.start()
	c := s.create(object{"cluster_name": "analytics", "num_workers": 2, "custom_tags": object{"team": "data"}})
	c.await("RUNNING")
	b, client := s.signIn(), c.attach()
	shoot := func(name string) {
		_, err := b.Screenshot(playwright.PageScreenshotOptions{Path: new("../docs/images/" + name + ".png")})
		b.ok(err)
	}
	b.ok(b.SetViewportSize(1440, 1000))
	b.open("/clusters/" + c.id + "/metrics")
	for i := range 8 {
		client.run(`frame = spark.range(0, 5_000_000, 1, 8).select(F.xxhash64("id", F.lit(%d)).alias("a")).cache(); frame.count()`, i)
		client.sql(strings.Replace(fmt.Sprintf(heavyQuery, i+2), "1, 4)", "1, 24)", 1))
		client.run(`__import__("time").sleep(7)`)
	}
	b.ok(b.EmulateMedia(playwright.PageEmulateMediaOptions{ColorScheme: playwright.ColorSchemeDark}))
	client.run(`__import__("time").sleep(2)`)
	shoot("metrics")
	b.ok(b.EmulateMedia(playwright.PageEmulateMediaOptions{ColorScheme: playwright.ColorSchemeLight}))
	b.open("/clusters/" + c.id)
	shoot("cluster")
}
