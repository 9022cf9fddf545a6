package spark

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnIndexThatIsDownIsToldFromAMissingPackage(t *testing.T) {
	const missing = "Could not fetch URL http://a.test/p/: 404 Client Error: Not Found for url: http://a.test/p/ - skipping\n"
	require.Empty(t, IndexFailure(missing))
	require.Equal(t, "The package index could not be read: http://b.test/p/: 502 Server Error: Bad Gateway\n",
		IndexFailure(missing+"Could not fetch URL http://b.test/p/: 502 Server Error: Bad Gateway - skipping\n"))
}
