package workspace_test

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/rig"
	"stoker/provisioner/workspace"
)

func write(r *rig.Rig, t *testing.T, actor access.Actor, path, format, content string) (compute.File, error) {
	return r.Workspace.Write(t.Context(), actor, workspace.Upload{Path: path, Format: format, Content: strings.NewReader(content), Overwrite: true})
}

func TestNoPathLeavesItsRoot(t *testing.T) {
	r := rig.New(t)
	owner, other := r.User("owner"), r.User("other")
	r.Write(owner, "/Workspace/Users/owner//a/./b.sh", "private")
	for _, path := range []string{
		"/Users/other/../owner/x", "/Users/owner/a/b.sh", "/Users/owner/new/x", "/Users/nobody/x", "/Users/x", "/x", "/etc/passwd",
		"Users/other/x", `/Users/other/..\owner`, "/Users/other/a\x00", "/Shared", "/SharedX/a", "/Users/other/" + strings.Repeat("a", 1024),
	} {
		_, err := write(r, t, other, path, "RAW", "")
		require.Error(t, err, path)
		require.False(t, fault.Is(err, fault.Internal), path)
	}
	_, _, err := r.Workspace.Open(t.Context(), other, "/Users/owner/a/b.sh")
	require.EqualError(t, err, "Path (/Users/owner/a/b.sh) doesn't exist.")
	homes, err := r.Workspace.Get(t.Context(), other, "/Users")
	require.NoError(t, err)
	require.Len(t, homes.Children, 1)

	_, content, err := r.Workspace.Open(t.Context(), r.Admin, "/Users/owner/a/b.sh")
	require.NoError(t, err)
	defer content.Close()
	text, _ := io.ReadAll(content)
	require.Equal(t, "private", string(text))
}

func TestSharedFilesAreOnlyTheirOwnersToChange(t *testing.T) {
	r := rig.New(t)
	owner, other := r.User("owner"), r.User("other")
	r.Write(owner, "/Shared/team/a.sh", "a")
	r.Write(other, "/Shared/team-2/c.sh", "c")
	_, err := write(r, t, other, "/Shared/team/a.sh", "RAW", "mine")
	require.ErrorContains(t, err, "Only owner or an admin")
	_, err = write(r, t, other, "/Shared/team/b.sh", "RAW", "mine")
	require.ErrorContains(t, err, "Only owner or an admin")
	require.ErrorContains(t, r.Workspace.Delete(t.Context(), other, "/Shared/team", true), "Only owner or an admin")
	require.ErrorContains(t, r.Workspace.Delete(t.Context(), r.Admin, "/Shared/team", false), "not empty")
	_, err = r.Workspace.Write(t.Context(), owner, workspace.Upload{Path: "/Shared/team/a.sh", Content: strings.NewReader(""), Overwrite: true, Replaces: "older"})
	require.True(t, fault.Is(err, fault.Conflict))

	r.Running(`{"init_scripts": [{"workspace": {"destination": "/Workspace/Shared/team/a.sh"}}]}`)
	require.NoError(t, r.Workspace.Delete(t.Context(), r.Admin, "/Shared/team", true))
	_, err = write(r, t, other, "/Shared/team/a.sh", "RAW", "mine")
	require.ErrorContains(t, err, "only its last owner")
	r.Write(owner, "/Shared/team/a.sh", "again")
	shared, err := r.Workspace.Get(t.Context(), owner, "/Shared/team-2")
	require.NoError(t, err)
	require.Len(t, shared.Children, 1)
}

func TestAHomeBelongsToItsUserAndNotToTheName(t *testing.T) {
	r := rig.New(t)
	r.Write(r.Admin, "/Users/user/prepared.txt", "")
	first := r.User("user")
	_, err := r.Workspace.Get(t.Context(), first, "/Users/user/prepared.txt")
	require.NoError(t, err)

	_, err = r.Identity.UpdatePrincipal(t.Context(), r.Admin, "", first.ID, func(p *access.Principal) error { p.Name = "renamed"; return nil })
	require.NoError(t, err)
	second := r.User("user")
	_, err = r.Workspace.Get(t.Context(), second, "/Users/user/prepared.txt")
	require.True(t, fault.Is(err, fault.NotFound))
	home, err := r.Workspace.Home(t.Context(), second)
	require.NoError(t, err)
	r.Write(second, home.Path+"/own.txt", "")
}

func TestAutoFormatKnowsANotebook(t *testing.T) {
	r := rig.New(t)
	for _, c := range []struct{ path, content, want string }{
		{"/Shared/a.ipynb", "{}", "/Shared/a NOTEBOOK PYTHON"},
		{"/Shared/b.sql", "\uFEFF-- Databricks notebook source\r\n", "/Shared/b NOTEBOOK SQL"},
		{"/Shared/c.py", "print(1)", "/Shared/c.py FILE "},
	} {
		file, err := write(r, t, r.Admin, c.path, "AUTO", c.content)
		require.NoError(t, err)
		require.Equal(t, c.want, file.Path+" "+string(file.Kind)+" "+file.Language)
	}
}
