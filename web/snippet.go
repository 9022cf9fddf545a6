package web

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
)

// Snippet is the code that connects to a cluster.
type Snippet struct {
	PublicURL    *url.URL
	ClusterID    string
	SparkVersion string
	Token        string // one that was just made; otherwise the code reads it from the environment
}

// Python returns the code.
func (s Snippet) Python() string {
	// Given a token, pyspark insists on TLS for every host but localhost; a header it sends as it is.
	port, credential := cmp.Or(s.PublicURL.Port(), "80"), "authorization=Bearer%20"
	if s.PublicURL.Scheme == "https" {
		port, credential = cmp.Or(s.PublicURL.Port(), "443"), "use_ssl=true;token="
	} else if s.PublicURL.Hostname() == "localhost" {
		credential = "token="
	}
	imports, token := "import os\n", `os.environ["STOKER_TOKEN"]`
	if s.Token != "" {
		imports, token = "", `"`+s.Token+`"`
	}
	return fmt.Sprintf(`%sfrom pyspark.sql import SparkSession

token = %s
spark = SparkSession.builder.remote(
    f"sc://%s/;%s{token}"
    ";x-databricks-cluster-id=%s"
).getOrCreate()

spark.sql("select 'Hello from Stoker' as greeting").show()
`, imports, token, net.JoinHostPort(s.PublicURL.Hostname(), port), credential, s.ClusterID)
}
