package handlers_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/handlers"
	"stoker/handlers/auth"
	"stoker/internal/access"
)

func nested(depth int) string { return strings.Repeat("[", depth) + "1" + strings.Repeat("]", depth) }

// repeated joins so many items, each of which may hold its number.
func repeated(count int, format, separator string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "#", fmt.Sprint(i))
	}
	return strings.Join(items, separator)
}

func TestPastALimitComesARefusalThatNamesIt(t *testing.T) {
	f := newFixture(t)
	policy := func(tags int) string {
		definition := "{" + repeated(tags, `"custom_tags.tag#": {"type": "unlimited", "isOptional": true}`, ",") + "}"
		request, _ := json.Marshal(map[string]string{"name": fmt.Sprint(tags), "definition": definition})
		return string(request)
	}
	jobFile := func(text string) string { return url.Values{"view": {"yaml"}, "text": {text}}.Encode() }
	for _, c := range []struct{ path, body, refusal string }{
		{"/api/2.1/clusters/create", `{"cluster_name": "` + strings.Repeat("x", 1<<20) + `"}`, "over the limit of 1 MiB"},
		{"/secrets/scope", "key=key&value=" + strings.Repeat("x", 1<<20), "over the limit of 1 MiB"},
		{"/api/2.0/workspace/import", `{"path": "/Shared/large", "content": "` + strings.Repeat("AAAA", 1<<20) + `"}`, ""},
		{"/api/2.1/clusters/create", `{"cluster_name": "[[[\"", "unknown": ` + nested(99) + `}`, ""},
		{"/api/2.1/clusters/create", `{"unknown": ` + nested(100) + `}`, "at most 100 deep"},
		{"/api/2.1/clusters/create", `{"unknown": [` + repeated(50_000, "0", ",") + `]}`, "over 50000 values"},
		{"/api/2.2/jobs/create", `{"parameters": [` + repeated(1001, `{"name": "p#"}`, ",") + `]}`, "1000 parameters"},
		{"/api/2.2/jobs/create", `{"tasks": [{"task_key": "a", "new_cluster": {}, "libraries": [` + repeated(10_000, `{"jar": "/#"}`, ",") + `]}]}`, "the limit is 500"},
		{"/api/2.2/jobs/create", `{"job_clusters": [` + repeated(101, `{}`, ",") + `]}`, "at most 100 job_clusters"},
		{"/api/2.2/jobs/create", `{"schedule": {"quartz_cron_expression": "0 0 0 * * ? ` + repeated(1000, "*", ",") + `"}}`, "at most 2000 characters"},
		{"/api/2.2/jobs/create", `{"parameters": [{"name": "p", "default": "` + strings.Repeat("x", 100_000) + `"}], "tasks": [{"task_key": "a",
			"spark_python_task": {"parameters": [` + repeated(11, `"{{job.parameters.p}}"`, ",") + `]}}]}`, "stand for over 1 MiB"},
		{"/api/2.0/policies/clusters/create", policy(1500), ""},
		{"/api/2.0/policies/clusters/create", policy(1700), "at most 100 KiB"},
		{"/jobs/new", jobFile("name: " + nested(100)), "at most 100 deep"},
		{"/jobs/new", jobFile("a: &a " + nested(60) + "\nb: " + strings.Replace(nested(60), "1", "*a", 1)), "at most 100 deep"},
		{"/jobs/new", jobFile("a: &a " + strings.Repeat("x", 100_000) + "\nb: [" + repeated(100, "*a", ",") + "]"), "aliases written out, it is over 4 MiB"},
		{"/jobs/new", jobFile("variables: {a: " + strings.Repeat("x", 100_000) + "}\nresources:\n jobs:\n" + repeated(100, "  j#: {name: '${var.a}'}", "\n")), "grow by over 4 MiB"},
		{"/jobs/new", jobFile(repeated(2001, "key#: 1", "\n")), "has over 2000 keys"},
	} {
		a := f.request(admin, http.MethodPost, c.path, c.body)
		if c.refusal == "" {
			require.Equal(t, http.StatusOK, a.StatusCode, "%.60s: %.300s", c.body, a.text)
		} else {
			require.True(t, strings.Contains(a.text, c.refusal), "%.60s: %d %.300s", c.body, a.StatusCode, a.text)
		}
	}
	require.Equal(t, http.StatusOK, f.request(admin, http.MethodGet, "/clusters", "").StatusCode, "the deepest spec can be listed")
}

// endless is a body that never ends.
type endless struct{ sent int }

func (e *endless) Read(buffer []byte) (int, error) {
	e.sent += len(buffer)
	return copy(buffer, strings.Repeat(" ", len(buffer))), nil
}

func TestNoMoreOfABodyIsReadThanItsLimit(t *testing.T) {
	f := newFixture(t)
	token, _ := f.credentials(admin)
	for _, c := range []struct {
		path, kind      string
		announced, read int
		limit           string
	}{
		{"/api/2.2/jobs/create", "application/json", -1, 1 << 20, "1 MiB"},
		{"/api/2.0/workspace/import", "application/json", -1, 16 << 20, "16 MiB"},
		{"/api/2.0/workspace/import", "multipart/form-data; boundary=b", 514 << 20, 0, "512 MiB"},
	} {
		body, answer := new(endless), httptest.NewRecorder()
		request := httptest.NewRequest(http.MethodPost, f.origin+c.path, io.NopCloser(body))
		request.ContentLength, request.Header = int64(c.announced), http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {c.kind}}
		f.handler.ServeHTTP(answer, request)
		require.Equal(t, http.StatusRequestEntityTooLarge, answer.Code)
		require.Contains(t, answer.Body.String(), "over the limit of "+c.limit)
		require.InDelta(t, c.read, body.sent, 1)
	}
}

func TestFailedSignInsFillNoLogAndLockNobodyOut(t *testing.T) {
	f := newFixture(t)
	public, _ := url.Parse(f.origin)
	f.handler = handlers.New(f.Service, handlers.Options{PublicURL: public, Dialer: f, OIDC: new(auth.ProviderSettings)})
	fail := func(i int) answer { // as the provider's refusal, whose words anybody can choose
		cookie := "stoker-sign-in" + public.Port() + "=state=s"
		return f.send(http.MethodGet, fmt.Sprint(f.origin, auth.CallbackPath, "?state=s&error=number-", i), "", http.Header{"Cookie": {cookie}})
	}
	var turnedAway []answer
	const attempts = 200
	for i := range attempts {
		if a := fail(i); a.StatusCode == http.StatusTooManyRequests {
			turnedAway = append(turnedAway, a)
		}
	}
	require.NotEmpty(t, turnedAway)
	require.LessOrEqual(t, len(turnedAway), attempts-60)
	require.Contains(t, turnedAway[0].text, "Over 60 sign-ins have failed within a minute. The identity provider refused")
	logged, err := f.Audit.Entries(t.Context(), f.Admin, access.EntryFilter{Search: "number-", Limit: attempts})
	require.NoError(t, err)
	require.Len(t, logged, attempts-len(turnedAway))

	link, err := f.Identity.Operator().SignInLink(t.Context(), f.Admin)
	require.NoError(t, err)
	require.Equal(t, "/clusters", f.send(http.MethodGet, link, "", http.Header{}).Header.Get("Location"), "from the same address")
	require.Contains(t, f.send(http.MethodGet, link, "", http.Header{}).text, "has been used")
}
