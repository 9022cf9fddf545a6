package auth

import (
	"cmp"
	"encoding/json"
	"maps"
	"strings"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/identity"
)

// combine joins what the provider's two sources say. Where both speak, the signed token wins.
func combine(userInfo, token compute.Fields) compute.Fields {
	said := compute.Fields{}
	for _, source := range []compute.Fields{userInfo, token} {
		maps.DeleteFunc(source, func(_ string, value json.RawMessage) bool { return string(value) == "null" })
		if source["email"] != nil && !strings.EqualFold(text(source, "email"), text(said, "email")) {
			delete(said, "email_verified") // it was said of another address
		}
		maps.Copy(said, source)
	}
	return said
}

func (s ProviderSettings) read(said compute.Fields) (claims identity.Claims, err error) {
	nameClaim := cmp.Or(s.NameClaim, "email")
	claims.Name, claims.DisplayName, claims.Email = text(said, nameClaim), text(said, "name"), text(said, "email")
	if claims.Name == "" {
		return claims, fault.New(fault.Unauthenticated, "The identity provider sent no %q claim to name you by. An admin sets oidc.name_claim or oidc.scopes.", nameClaim)
	}
	var verified compute.Flag
	if json.Unmarshal(said["email_verified"], &verified) == nil {
		claims.EmailVerified = new(bool(verified))
	}
	claims.Groups, err = groups(said, cmp.Or(s.GroupsClaim, "groups"))
	return claims, err
}

// groups fails where they are unknown. To take that for none would end the user's tokens, and with their rights their work.
func groups(said compute.Fields, name string) (names []string, err error) {
	listed := claim(said, name)
	switch only := text(said, name); {
	case listed == nil && (claim(said, "_claim_names."+name) != nil || name == "groups" && said["hasgroups"] != nil):
		return nil, fault.New(fault.Unauthenticated, "The identity provider left your groups out, as Entra ID does with over 200. "+
			"An admin has it send only those that are assigned to this application.")
	case listed == nil || compute.IsEmpty(listed):
		return nil, nil
	case only != "":
		return []string{only}, nil
	case json.Unmarshal(listed, &names) != nil:
		return nil, fault.New(fault.Unauthenticated, "The identity provider's %q claim is no list of names. An admin sets oidc.groups_claim.", name)
	}
	return names, nil
}

func text(said compute.Fields, name string) (value string) {
	_ = json.Unmarshal(claim(said, name), &value)
	return value
}

// claim finds a claim by its name, or by a dotted path such as realm_access.roles.
func claim(said compute.Fields, name string) json.RawMessage {
	if outer, inner, nested := strings.Cut(name, "."); said[name] == nil && nested {
		var object compute.Fields
		_ = json.Unmarshal(said[outer], &object)
		return claim(object, inner)
	}
	return said[name]
}
