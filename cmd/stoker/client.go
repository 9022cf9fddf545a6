package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

// client calls a server's API.
type client struct {
	ctx         context.Context
	host, token string
}

type object = map[string]any

// withClient runs a command against the server that the environment names.
func withClient(cmd *cobra.Command, run func(cmd *cobra.Command, args []string, c client) error) *cobra.Command {
	host := cmd.Flags().String("host", "http://localhost:8080", "the server's `URL`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := untilInterrupted(cmd)
		defer stop()
		c := client{ctx: ctx, host: strings.TrimRight(*host, "/"), token: strings.TrimSpace(os.Getenv("STOKER_TOKEN"))}
		if address, err := url.Parse(c.host); err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			return fmt.Errorf("STOKER_HOST must be a URL such as http://localhost:8080, not %q", *host)
		}
		if c.token == "" {
			return errors.New("set STOKER_TOKEN to an API token, from the console or from: stoker token create")
		}
		return run(cmd, args, c)
	}
	return cmd
}

// unreachable is a failure that may pass, as when the server restarts.
type unreachable struct{ error }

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

func (c client) do(method, path, contentType string, body io.Reader, answer any) error {
	request, err := http.NewRequestWithContext(c.ctx, method, c.host+"/api/"+path, body)
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + c.token}, "Content-Type": {contentType}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return unreachable{fmt.Errorf("cannot reach %s: %w", c.host, errors.Unwrap(err))}
	}
	defer response.Body.Close()
	if response.StatusCode < http.StatusBadRequest {
		if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
			return unreachable{fmt.Errorf("%s did not answer as Stoker does: %w", c.host, err)}
		}
		return nil
	}
	var refusal struct{ Message, Detail string }
	_ = json.NewDecoder(response.Body).Decode(&refusal)
	if err = errors.New(cmp.Or(refusal.Message, refusal.Detail, response.Status)); response.StatusCode > http.StatusInternalServerError {
		return unreachable{err}
	}
	return err
}

func (c client) userName() (string, error) {
	var me struct{ UserName string }
	err := c.get("2.0/preview/scim/v2/Me", nil, &me)
	return me.UserName, err
}
