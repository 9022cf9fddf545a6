package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// signInAs goes through the provider's own pages, from a page of the console.
func (s *server) signInAs(login, path string) *tab {
	s.t.Helper()
	b := newTab(s.t, s.url)
	b.allow(refusedByTheServer, "ERR_NAME_NOT_RESOLVED", "autocomplete") // the provider's pages ask for a web font
	b.open(path)
	b.follow("Sign in with single sign-on")
	b.ok(b.Locator("[name=login]").Fill(login))
	b.ok(b.Locator("[name=password]").Fill("any"))
	b.press("Sign-in")
	b.press("Continue")
	return b
}

// post makes a request from a console page, as a script that the user pastes would, and returns its status.
func (b *tab) post(path, form string) any {
	b.t.Helper()
	return b.eval(fmt.Sprintf(`fetch(%q, {method: "POST", body: new URLSearchParams(%q)}).then(r => r.status)`, path, form))
}

func TestAdminHandsOutAClusterThroughOIDC(t *testing.T) {
	s, port := newServer(t, ""), freePort(t)
	config := fmt.Sprintf(`oidc: {issuer: "http://127.0.0.1:%s", client_id: stoker, client_secret: test-secret,
  groups_claim: teams, admin_groups: [platform], allowed_groups: [analysts]}`, port)
	require.NoError(t, os.WriteFile(s.config, []byte(config), 0o600))
	s.start() // the provider is still down
	provider := exec.CommandContext(t.Context(), "node", "testdata/provider.mjs", port, s.url)
	require.NoError(t, provider.Start())
	t.Cleanup(func() { _ = provider.Wait() })
	awaitPort(t, port)

	outsider := s.signInAs("outsider", "/")
	outsider.sees("main", "outsider@example.test is not among those who may sign in")
	outsider.audit("sign-in-refused")
	outsider.open("/login/callback?code=x&state=made-up")
	outsider.sees("main", "did not begin in this browser")

	member := s.signInAs("member", "/")
	member.sees("#clusters", "No clusters for you yet")
	member.count("text=Create cluster", 0)
	require.Equal(t, 403, member.post("/clusters/new", "view=json&json={}"))

	owner := s.signInAs("owner", "/clusters/new")
	owner.fill("Name", "team")
	owner.fill("Workers", "1")
	owner.press("Save without starting")
	owner.sees("#state", "Terminated")
	path := "/clusters/" + owner.clusterID()
	owner.press("More actions for team")
	owner.press("Permissions")
	owner.choose("Add a user, group or service principal", "analysts")
	owner.choose("Level to give", "Can Restart")
	owner.press("Add")
	owner.sees("#sheet tbody", "analysts")
	owner.choose("Check somebody's access", "member@example.test")
	owner.press("Check")
	owner.sees("#standing", "Can Restart, through the group analysts")
	owner.audit("permissions")

	t.Log("with Can Restart")
	member.follow("team")
	member.press("Start")
	member.sees("#state", "Running")
	member.press("More actions for team")
	member.count("text=Edit", 0)
	member.count("text=Delete >> visible=true", 0)
	member.press("Restart")
	member.confirm()
	member.sees("#state", "Restarting")
	member.sees("#state", "Running")
	managing := [][2]string{
		{path + "/edit", `action=save&view=json&json={"cluster_name":"mine","num_workers":1}`},
		{path + "/edit", `action=save&view=json&json={"cluster_name":"mine","num_workers":2}`},
		{"/permissions" + path, "principal=group:users&level=CAN_ATTACH_TO"},
		{path + "/delete", ""},
	}
	for _, request := range managing {
		require.Equal(t, 403, member.post(request[0], request[1]), request)
	}
	member.press("Terminate")
	member.confirm()
	member.sees("#state", "Terminated")

	t.Log("with Can Manage")
	owner.choose("Level of analysts", "Can Manage")
	member.sees("#edit", "Edit") // without a reload
	for _, request := range managing {
		require.Less(t, member.post(request[0], request[1]), 300, request)
	}
	owner.sees("main", "does not exist")

	t.Log("signing out ends the provider's session too")
	member.open("/clusters")
	member.press("Sign out")
	member.ok(member.Locator("button[name=logout]").First().Click())
	member.follow("Sign in with single sign-on")
	member.count("[name=login]", 1)
}
