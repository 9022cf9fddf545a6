package gateway

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnAdmissionOutlivesNeitherAWriteNorTheRecheckInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var as admissions
		grant := func() (admission, error) { return admission{user: "admitted"}, nil }
		isRemembered := func(p petition, revision uint64) bool {
			_, err := as.recall(p, revision, func() (admission, error) { return admission{}, errors.New("refused") })
			return err == nil
		}
		mine := petition{authorization: "mine"}

		_, _ = as.recall(mine, 1, grant)
		require.True(t, isRemembered(mine, 1))
		require.False(t, isRemembered(petition{authorization: "another's"}, 1))
		require.False(t, isRemembered(mine, 2))

		_, _ = as.recall(mine, 2, grant)
		time.Sleep(recheckInterval)
		require.False(t, isRemembered(mine, 2))

		_, _ = as.recall(mine, 2, func() (admission, error) {
			require.False(t, isRemembered(mine, 3))
			return grant()
		})
		require.False(t, isRemembered(mine, 3), "it was decided before that write")
	})
}
