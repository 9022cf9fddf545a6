package kube

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"math/big"
	"os"

	"stoker/provisioner/durable"
)

// loadIdentity returns the certificate by which agents know this installation. Its key is made once, and kept in a file.
func loadIdentity(path string) (identity tls.Certificate, err error) {
	seed, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		seed = make([]byte, ed25519.SeedSize)
		_, _ = rand.Read(seed)
		err = durable.WriteBytes(path, seed)
	}
	if err != nil {
		return identity, err
	}
	if len(seed) != ed25519.SeedSize {
		return identity, fmt.Errorf("%s is damaged; restore it, or running nodes will not know this server", path)
	}
	key := ed25519.NewKeyFromSeed(seed)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)} // agents look only at its key
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	leaf, parseErr := x509.ParseCertificate(der)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, errors.Join(err, parseErr)
}
