//go:build scale

package handlers_test

import (
	"cmp"
	"flag"
	"fmt"
	"math"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"stoker/cmd/stoker/remote"
)

const (
	worstRatio = 1.5
	aimMillis  = 50

	fewestRounds, mostRounds = 9, 100
	timeForAStep             = 250 * time.Millisecond // for all its rounds at all sizes
	mostTries                = 8
	linesOfAClass            = 10
)

var (
	onlyCalls = flag.String("scale.only", "", "time only the scripts with a step that matches this `regexp`")
	allLines  = flag.Bool("scale.all", false, "print every call, and not only the worst")
)

type timings []time.Duration

// quantile returns milliseconds.
func (t timings) quantile(share float64) float64 {
	return slices.Sorted(slices.Values(t))[int(math.Ceil(share*float64(len(t))))-1].Seconds() * 1000
}

// measured is one step as one persona, at each size.
type measured struct {
	name  string
	who   persona
	sizes []timings
}

func (m measured) class() int {
	if m.who != admin {
		return len(classes) - 1
	}
	return slices.IndexFunc(classes, func(c class) bool { return c.calls.MatchString(m.name) })
}

// ratio returns the most that the median grew from one size to the next.
func (m measured) ratio() (worst float64) {
	for i := 1; i < len(m.sizes); i++ {
		worst = max(worst, m.sizes[i].quantile(0.5)/m.sizes[i-1].quantile(0.5))
	}
	return worst
}

func (m measured) p99() float64 { return m.sizes[len(m.sizes)-1].quantile(0.99) }

func (m measured) fails() bool { return m.class() == len(classes)-1 && m.ratio() > worstRatio }

func timeCalls(b *testing.B, servers []*installation) {
	requireEveryCommand(b)
	b.Chdir(b.TempDir())
	for name, text := range commandFiles {
		require.NoError(b, os.WriteFile(name, []byte(text), 0o600))
	}
	var all []measured
	for _, s := range allScripts() {
		for _, who := range []persona{admin, manager} {
			if (row{least: s.least}).admits(who) && slices.ContainsFunc(s.steps, regexp.MustCompile(*onlyCalls).MatchString) {
				all = append(all, s.measure(servers, who)...)
			}
		}
	}
	printCalls(servers, all)
	if failed := slices.DeleteFunc(all, func(m measured) bool { return !m.fails() }); len(failed) > 0 {
		b.Errorf("%d calls, marked FAIL, take over %.1f times as long at ten times the size", len(failed), worstRatio)
	}
}

// measure goes from size to size in every round, so that whatever else slows the machine slows them alike. A step that
// seems to fail gets more rounds, which are added to its first.
func (s script) measure(servers []*installation, who persona) []measured {
	all := make([]measured, len(s.steps))
	for i, step := range s.steps {
		name, _, _ := strings.Cut(step, ` {`)
		all[i] = measured{fmt.Sprintf("%.84s", name), who, make([]timings, len(servers))}
	}
	timed := func() []measured {
		return slices.DeleteFunc(slices.Clone(all), func(m measured) bool { return strings.HasPrefix(m.name, "AWAIT") })
	}
	for _, server := range servers {
		server.play(s, who) // a first call also prepares its statements
	}
	for tries := 0; tries == 0 || tries < mostTries && slices.ContainsFunc(timed(), measured.fails); tries++ {
		deadline := time.Now().Add(timeForAStep * time.Duration(len(timed())))
		for round := 0; round < fewestRounds || round < mostRounds && time.Now().Before(deadline); round++ {
			for turn := range servers {
				size := (turn + round) % len(servers)
				for i, took := range servers[size].play(s, who) {
					all[i].sizes[size] = append(all[i].sizes[size], took)
				}
			}
		}
	}
	return timed()
}

var newID = regexp.MustCompile(`"(?:cluster_id|job_id|instance_pool_id|policy_id|token_id|statement_id|id)": ?"?([\w-]+)`)

// play runs a script once, and returns what each step took.
func (s *installation) play(script script, who persona) (took timings) {
	var created string
	s.rounds++
	for _, step := range script.steps {
		step = strings.NewReplacer("{new}", created, "{n}", strconv.Itoa(s.rounds%500)).Replace(step)
		started, said := time.Now(), ""
		switch verb, rest, _ := strings.Cut(step, " "); verb {
		case "AWAIT":
			require.Eventually(s.t, func() bool {
				return strings.Contains(s.succeed(who, "GET /api/2.1/clusters/get?cluster_id="+created), `"state":"`+rest+`"`)
			}, time.Minute, 2*time.Millisecond)
		case "stoker":
			said = s.command(who, rest)
		default:
			said = s.succeed(who, step)
		}
		if took = append(took, time.Since(started)); created == "" && len(script.steps) > 1 {
			created = append(newID.FindStringSubmatch(said), "", "")[1]
		}
	}
	return took
}

func (s *installation) succeed(who persona, request string) string {
	method, path, body := row{request: request}.parts()
	a := s.request(who, method, path, body)
	if a.denied() || a.StatusCode >= http.StatusBadRequest {
		s.t.Fatalf("%s as %s at %d clusters: %s %.300s", request, personaNames[who], s.size, a.Status, a.text)
	}
	return a.text
}

// command runs a client command in this process, whose start would otherwise hide what the server takes.
func (s *installation) command(who persona, line string) string {
	var said strings.Builder
	root := &cobra.Command{SilenceUsage: true}
	root.AddCommand(remote.Commands()...)
	root.SetArgs(append(strings.Fields(line), "--host", "http://"+s.host(), "--output", "json"))
	root.SetOut(&said)
	root.SetErr(&said)
	s.t.Setenv("STOKER_TOKEN", s.tokens[who])
	require.NoError(s.t, root.Execute(), "stoker %s as %s at %d clusters", line, personaNames[who], s.size)
	return said.String()
}

func requireEveryCommand(b *testing.B) {
	for _, group := range remote.Commands() {
		for _, command := range append(group.Commands(), group) {
			require.True(b, !command.Runnable() || strings.Contains(fmt.Sprint(commands), "stoker "+command.CommandPath()), "stoker %s is in no script", command.CommandPath())
		}
	}
}

func printCalls(servers []*installation, all []measured) {
	slices.SortStableFunc(all, func(a, b measured) int {
		return cmp.Compare(max(b.ratio()/worstRatio, b.p99()/aimMillis), max(a.ratio()/worstRatio, a.p99()/aimMillis))
	})
	fmt.Printf("\nMedians in ms at each size, the larger ratio from one size to the next, and p99 at the largest (* is over the aim of %d ms).\n", aimMillis)
	for i, class := range slices.Backward(classes) {
		members := slices.DeleteFunc(slices.Clone(all), func(m measured) bool { return m.class() != i })
		var pooled timings
		var slow int
		for _, m := range members {
			if pooled = append(pooled, m.sizes[len(servers)-1]...); m.p99() > aimMillis {
				slow++
			}
		}
		if len(members) == 0 {
			continue
		}
		fmt.Printf("\n%s: %d calls, median %.1f ms, p99 %.1f ms; %d with a p99 over the aim.\n", class.title, len(members), pooled.quantile(0.5), pooled.quantile(0.99), slow)
		for _, server := range servers {
			fmt.Printf(" %7d", server.size)
		}
		fmt.Println("   ratio     p99")
		for place, m := range members {
			if place < linesOfAClass || *allLines || m.fails() {
				m.print()
			}
		}
	}
}

func (m measured) print() {
	for _, size := range m.sizes {
		fmt.Printf(" %7.1f", size.quantile(0.5))
	}
	fmt.Printf(" %7.2f %7.1f%1s %4s %-5s %s\n", m.ratio(), m.p99(), map[bool]string{true: "*"}[m.p99() > aimMillis], map[bool]string{true: "FAIL"}[m.fails()],
		map[persona]string{admin: "admin", manager: "user"}[m.who], m.name)
}
