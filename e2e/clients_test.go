package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func (s *server) runSDK(script string) {
	s.t.Helper()
	cmd := exec.CommandContext(s.t.Context(), "../.tools/python/bin/python", filepath.Join("testdata", script))
	cmd.Env = []string{"DATABRICKS_HOST=" + s.url, "DATABRICKS_TOKEN=" + s.token, "HOME=" + s.t.TempDir(), "PYTHONDONTWRITEBYTECODE=1"}
	output, err := cmd.CombinedOutput()
	require.NoError(s.t, err, string(output))
}

func TestDatabricksSDK(t *testing.T) {
	s := startServer(t, "")
	s.runSDK("sdk_clusters.py")
	eventually(t, "the deleted clusters to be gone from the disk", func() bool {
		left, _ := filepath.Glob(filepath.Join(s.dataDir, "l*", "*", "*"))
		return len(left) == 1 && filepath.Base(left[0]) == "agents.sock"
	})
}

func TestDatabricksSDKGovernance(t *testing.T) { startServer(t, "").runSDK("sdk_governance.py") }

func TestDatabricksSDKSoftware(t *testing.T) { startServer(t, "").runSDK("sdk_software.py") }

func TestDatabricksSDKCoverage(t *testing.T) { startServer(t, "").runSDK("sdk_coverage.py") }

func TestTLS(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	certPEM := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
	certFile, keyFile := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	require.NoError(t, os.WriteFile(certFile, certPEM, 0o600))
	require.NoError(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyBytes}), 0o600))

	s := newServer(t, fmt.Sprintf("tls_cert: %s\ntls_key: %s\n", certFile, keyFile))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certPEM)
	s.url, s.client.Transport = "https://localhost:"+s.port, &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}
	s.start()
	require.Contains(t, s.said(), s.url+"/login?code=")

	client := newPython(t, "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH="+certFile)
	client.connect(s.create(object{}).remote() + ";use_ssl=true")
	require.Equal(t, shuffleRows, client.sql(shuffleQuery))
}
