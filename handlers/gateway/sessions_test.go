package gateway

import (
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"stoker/internal/compute"
	"stoker/internal/fault"
	"stoker/provisioner/spark"
)

// refusingDriver answers every call with its text as the error. With none, it cannot be reached.
type refusingDriver string

func (d refusingDriver) RoundTrip(*http.Request) (*http.Response, error) {
	if d == "" {
		return nil, io.ErrClosedPipe
	}
	return &http.Response{Header: http.Header{"Grpc-Status": {"13"}, "Grpc-Message": {string(d)}}, Body: http.NoBody}, nil
}

func TestAClientRetriesASeedingThatSparkNeverHeardOf(t *testing.T) {
	for driver, code := range map[refusingDriver]fault.Code{"": fault.Unavailable, "no such value": fault.WrongState} {
		err := new(seeder).seed(t.Context(), spark.Session{Host: "node", Transport: driver}, compute.Settings{"spark.sql.ansi.enabled": "false"})
		require.True(t, fault.Is(err, code), err)
		require.ErrorContains(t, err, string(driver))
	}
}
