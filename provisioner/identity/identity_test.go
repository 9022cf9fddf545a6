package identity_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/fault"
	"stoker/provisioner"
	"stoker/provisioner/identity"
	"stoker/provisioner/rig"
)

func admitting(t *testing.T, admission identity.Admission) *rig.Rig {
	t.Helper()
	return rig.New(t, func(o *provisioner.Options) { o.Identity.Admission = admission })
}

func claims(subject, email string, verified *bool, groups ...string) identity.Claims {
	return identity.Claims{Issuer: "https://id.example", Subject: subject, Name: email, Email: email, EmailVerified: verified, Groups: groups}
}

func signIn(t *testing.T, r *rig.Rig, c identity.Claims) (access.Actor, error) {
	t.Helper()
	session, err := r.Identity.SignInWith(t.Context(), c)
	if err != nil {
		return access.Actor{}, err
	}
	return r.Identity.Authenticate(t.Context(), access.Session, session)
}

func TestWhoMaySignIn(t *testing.T) {
	r := admitting(t, identity.Admission{Groups: []string{"data"}, Domains: []string{"example.com"}})
	for name, c := range map[string]struct {
		claims   identity.Claims
		admitted bool
	}{
		"by group":           {claims("1", "a@other.example", nil, "data"), true},
		"by domain":          {claims("2", "b@EXAMPLE.com", new(true)), true},
		"unverified address": {claims("3", "c@example.com", new(false)), false},
		"provider is silent": {claims("4", "d@example.com", nil), false},
		"look-alike domain":  {claims("5", "e@example.com@notexample.com", new(true)), false},
	} {
		actor, err := signIn(t, r, c.claims)
		require.Equal(t, c.admitted, err == nil, "%s: %v", name, err)
		require.False(t, actor.Has(access.CreateClusters), "a new user has no entitlement")
	}
	_, err := signIn(t, admitting(t, identity.Admission{}), claims("1", "a@example.com", new(true), "data"))
	require.True(t, fault.Is(err, fault.Forbidden), "nobody is admitted by default")
}

func TestIdentityIsIssuerAndSubject(t *testing.T) {
	r := admitting(t, identity.Admission{Everyone: true})
	prepared := r.User("new@example.com")
	for _, impostor := range []identity.Claims{claims("x", "new@example.com", nil), claims("y", "admin", nil)} {
		_, err := signIn(t, r, impostor)
		require.ErrorContains(t, err, "exists already")
	}
	actor, err := signIn(t, r, claims("1", "new@example.com", new(true)))
	require.NoError(t, err)
	require.Equal(t, prepared.ID, actor.ID, "a verified address takes the user that an admin prepared")

	actor, err = signIn(t, r, claims("1", "renamed@example.com", new(true)))
	require.NoError(t, err)
	require.Equal(t, prepared.ID, actor.ID)
	_, err = signIn(t, r, claims("2", "new@example.com", new(true)))
	require.ErrorContains(t, err, "exists already", "an address that is reused takes nothing over")
}

func TestGroupsAreSetAnewAtEachSignIn(t *testing.T) {
	r := admitting(t, identity.Admission{Groups: []string{"data"}, AdminGroups: []string{"platform"}})
	actor, err := signIn(t, r, claims("1", "a", nil, "platform", "data"))
	require.NoError(t, err)
	require.True(t, actor.Admin() && isIn(actor, "data"))
	token, _, err := r.Identity.CreateToken(t.Context(), actor, identity.TokenRequest{})
	require.NoError(t, err)

	actor, err = signIn(t, r, claims("1", "a", nil, "data", "admins"))
	require.NoError(t, err)
	require.False(t, actor.Admin() || isIn(actor, "platform"), "a group merely named admins makes no admin")

	_, err = signIn(t, r, claims("1", "a", nil))
	require.True(t, fault.Is(err, fault.Forbidden))
	_, err = r.Identity.Authenticate(t.Context(), access.APIToken, token)
	require.True(t, fault.Is(err, fault.Unauthenticated), "whoever may no longer sign in loses their tokens")
}

func TestLastAdminCannotBeRemoved(t *testing.T) {
	r, ctx := rig.New(t), t.Context()
	update := func(id int64, change func(*access.Principal)) error {
		_, err := r.Identity.UpdatePrincipal(ctx, r.Admin, "", id, func(p *access.Principal) error { change(p); return nil })
		return err
	}
	for _, err := range []error{
		r.Identity.DeletePrincipal(ctx, r.Admin, "", r.Admin.ID),
		update(r.Admin.ID, func(p *access.Principal) { p.Active = false }),
		update(r.Admin.ID, func(p *access.Principal) { p.Groups = nil }),
		update(access.AdminsID, func(p *access.Principal) { p.Members = nil }),
	} {
		require.ErrorContains(t, err, "no active admin")
	}

	second := r.User("second")
	group, err := r.Identity.CreatePrincipal(ctx, r.Admin, access.Group, func(p *access.Principal) error {
		p.Name, p.Members, p.Groups = "platform", []access.Link{{Ref: second.Ref}}, []access.Link{{Ref: access.Ref{ID: access.AdminsID}}}
		return nil
	})
	require.NoError(t, err)
	require.NoError(t, r.Identity.DeletePrincipal(ctx, r.Admin, "", r.Admin.ID))
	require.ErrorContains(t, r.Identity.DeletePrincipal(ctx, r.Actor("second"), "", group.ID), "no active admin")
}

func TestCredentialsExpire(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := admitting(t, identity.Admission{Everyone: true})
		session, err := r.Identity.SignInWith(t.Context(), claims("1", "a", nil))
		require.NoError(t, err)
		token, _, err := r.Identity.CreateToken(t.Context(), r.Admin, identity.TokenRequest{Lifetime: r.Identity.SessionLifetime()})
		require.NoError(t, err)
		for _, step := range []time.Duration{r.Identity.SessionLifetime() - time.Second, time.Second} {
			time.Sleep(step)
			for kind, secret := range map[access.CredentialKind]string{access.Session: session, access.APIToken: token} {
				_, err := r.Identity.Authenticate(t.Context(), kind, secret)
				require.Equal(t, step == time.Second, err != nil, kind)
			}
		}
	})
}

func TestHostWithoutSandboxServesOneUser(t *testing.T) {
	r := rig.New(t, func(o *provisioner.Options) { o.Identity.OneUser = true })
	_, err := r.Identity.CreatePrincipal(t.Context(), r.Admin, access.User, func(p *access.Principal) error { p.Name = "second"; return nil })
	require.ErrorContains(t, err, "without a sandbox")
}

func isIn(actor access.Actor, group string) bool {
	return slices.ContainsFunc(actor.Groups, func(g access.Ref) bool { return g.Name == group })
}
