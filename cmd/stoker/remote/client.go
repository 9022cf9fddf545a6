package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// client calls a server's API.
type client struct {
	ctx           context.Context
	host, token   string
	out, progress io.Writer
	asJSON        bool
}

type object = map[string]any

// connect returns a client for the server that the flags and the environment name.
func connect(cmd *cobra.Command) (client, error) {
	host, _ := cmd.Flags().GetString("host")
	format, _ := cmd.Flags().GetString("output")
	c := client{
		ctx: cmd.Context(), host: strings.TrimRight(host, "/"), token: strings.TrimSpace(os.Getenv("STOKER_TOKEN")),
		out: cmd.OutOrStdout(), progress: cmd.ErrOrStderr(), asJSON: format == "json",
	}
	if address, err := url.Parse(c.host); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return c, failure(Misused, "STOKER_HOST must be a URL such as http://localhost:8080, not %q", host)
	}
	if format != "table" && !c.asJSON {
		return c, failure(Misused, "--output must be table or json, not %q", format)
	}
	if c.token == "" {
		return c, failure(denied, "set STOKER_TOKEN to an API token, from the console or from: stoker token create")
	}
	return c, nil
}

func (c client) get(path string, query url.Values, answer any) error {
	return c.do(http.MethodGet, path+"?"+query.Encode(), "", nil, answer)
}

func (c client) send(method, path string, body, answer any) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	return c.do(method, path, "application/json", bytes.NewReader(text), answer)
}

func (c client) post(path string, body, answer any) error {
	return c.send(http.MethodPost, path, body, answer)
}

// upload puts a local file in the workspace.
func (c client) upload(local, remote string) error {
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	var head bytes.Buffer
	form := multipart.NewWriter(&head)
	err = errors.Join(form.WriteField("path", remote), form.WriteField("format", "RAW"), form.WriteField("overwrite", "true"))
	if _, partErr := form.CreateFormFile("content", "content"); cmp.Or(err, partErr) != nil {
		return cmp.Or(err, partErr)
	}
	body := io.MultiReader(&head, file, strings.NewReader("\r\n--"+form.Boundary()+"--\r\n"))
	return c.do(http.MethodPost, "2.0/workspace/import", form.FormDataContentType(), body, nil)
}

var patientClient = func() *http.Client {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.ResponseHeaderTimeout = time.Minute
	return &http.Client{Transport: transport}
}()

func (c client) do(method, path, contentType string, body io.Reader, answer any) error {
	request, err := http.NewRequestWithContext(c.ctx, method, c.host+"/api/"+path, body)
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {contentType}}
	response, err := patientClient.Do(request)
	if err != nil {
		return failure(unreachable, "cannot reach %s: %v", c.host, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusBadRequest {
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
			return failure(unreachable, "%s did not answer as Stoker does: %v", c.host, err)
		}
		return nil
	}
	var refusal struct{ Message, Detail string }
	_ = json.NewDecoder(response.Body).Decode(&refusal)
	return failure(cmp.Or(exitCodes[response.StatusCode], failed), "%s", plain(cmp.Or(refusal.Message, refusal.Detail, response.Status)))
}

// list returns the objects of every page of a listing.
func (c client) list(path string, query url.Values, field string) (all []record, err error) {
	for {
		var page map[string]json.RawMessage
		var items []record
		var next string
		if err := c.get(path, query, &page); err != nil {
			return nil, err
		}
		_, _ = json.Unmarshal(page[field], &items), json.Unmarshal(page["next_page_token"], &next) // either may be absent
		if all = append(all, items...); next == "" {
			return all, nil
		}
		query.Set("page_token", next)
	}
}

const (
	followInterval = 100 * time.Millisecond
	followPatience = 10 * time.Minute // with a server that is away
)

// follow polls until something is done, and outlasts a restart of the server.
func (c client) follow(what string, poll func() (done bool, err error)) error {
	interruption, stop := signal.NotifyContext(c.ctx, os.Interrupt)
	defer stop()
	for started, heard := time.Now(), time.Now(); ; time.Sleep(min(followInterval+time.Since(started)/100, time.Second)) {
		switch done, err := poll(); {
		case interruption.Err() != nil:
			return failure(interrupted, "stopped following %s, which goes on", what)
		case ExitCode(err) == unreachable && time.Since(heard) < followPatience:
		case done || err != nil:
			return err
		default:
			heard = time.Now()
		}
	}
}

func (c client) userName() (string, error) {
	var me struct{ UserName string }
	err := c.get("2.0/preview/scim/v2/Me", nil, &me)
	return me.UserName, err
}
