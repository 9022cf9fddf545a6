package api

import (
	"encoding/json"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"stoker/internal/access"
	"stoker/internal/fault"
)

func FuzzSCIMFilter(f *testing.F) {
	f.Add(`a" and id eq "1`, `displayName eq 'x' AND active eq true`)
	f.Add("name@example.com", `userName eq "a" or id eq 1`)
	f.Fuzz(func(t *testing.T, name, text string) {
		users := scim{kind: access.User}
		quoted, _ := json.Marshal(name)
		filter, err := users.readFilter("userName eq " + string(quoted))
		require.NoError(t, err)
		if utf8.ValidString(name) {
			require.Equal(t, access.PrincipalFilter{Name: &name}, filter, "no name is taken for more of the filter")
		}

		if filter, err = users.readFilter(text); err != nil {
			require.True(t, fault.Is(err, fault.Invalid))
		} else if filter == (access.PrincipalFilter{}) {
			require.Regexp(t, `^[\s\pZ\v\x85]*$`, text, "only an empty filter matches everybody")
		}
	})
}
