package spark

import (
	"encoding/xml"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"stoker/internal/compute"
)

// ResolverLog returns the file that an installer's resolver writes to.
func (n Node) ResolverLog() string { return n.Log("resolver") }

func (n Node) resolver(args ...string) Command {
	// With this variable, compiled files are checked by their source's hash, and not by its time, which an archive loses.
	return Command{Args: args, Env: append(n.environment(), "SOURCE_DATE_EPOCH=315532800"), Dir: n.Dir, Stdout: n.ResolverLog(), Stderr: n.ResolverLog()}
}

// PipCommand installs libraries, whose files are on the node, into its environment. Packages that it lacks
// come from the last one's index. What the runtime has is not installed again, and its pyspark stays.
func (n Node) PipCommand(libraries []compute.Library) (Command, error) {
	constraints := n.path(confDir, "constraints.txt")
	args := []string{n.Interpreter(), "-m", "pip", "install", "--quiet", "--no-input", "--no-cache-dir", "--constraint", constraints}
	last := libraries[len(libraries)-1].PyPI
	ownIndex := last != nil && last.Repo != ""
	if ownIndex {
		args = append(args, "--index-url", last.Repo)
	}
	for _, library := range libraries {
		switch {
		case library.PyPI != nil:
			args = append(args, strings.TrimSpace(library.PyPI.Package))
		case library.Wheel != "":
			args = append(args, library.Wheel)
		case !ownIndex: // it is installed already, and an index that it names would win
			args = append(args, "--requirement", library.Requirements)
		}
	}
	return n.resolver(args...), os.WriteFile(constraints, []byte("pyspark=="+n.Runtime.SparkVersion), 0o600)
}

var unfetched = regexp.MustCompile(`Could not fetch URL (.{1,400}) - skipping`)

// IndexFailure returns a line on why a verbose pip could not read an index, or "" if all of them answered.
func IndexFailure(output string) string {
	for _, match := range unfetched.FindAllStringSubmatch(output, -1) {
		if !strings.Contains(match[1], "404 Client Error") {
			return "The package index could not be read: " + match[1] + "\n"
		}
	}
	return ""
}

// providedBySpark are left out of every resolution, as Spark's own --packages leaves them out.
var providedBySpark = strings.Fields(`org.scala-lang:scala-library org.scala-lang:scala-reflect org.apache.spark:spark-core_*
	org.apache.spark:spark-sql_* org.apache.spark:spark-sql-api_* org.apache.spark:spark-catalyst_* org.apache.spark:spark-mllib_*
	org.apache.spark:spark-streaming_* org.apache.spark:spark-tags_* org.spark-project.spark:unused`)

// IvyCommand fetches artifacts with their dependencies into JarsDir, by the Ivy that Spark ships.
func (n Node) IvyCommand(artifacts []compute.Maven) (Command, error) {
	var dependencies, resolvers strings.Builder
	repositories := []string{}
	for _, artifact := range artifacts {
		// Validation has left nothing in coordinates that XML would have to escape.
		parts := strings.Split(strings.TrimSpace(artifact.Coordinates), ":")
		fmt.Fprintf(&dependencies, `<dependency org=%q name=%q rev=%q conf="default->master,runtime">`, parts[0], parts[1], parts[2])
		if len(parts) > 3 {
			fmt.Fprintf(&dependencies, `<artifact name=%q type="jar" m:classifier=%q/>`, parts[1], parts[3])
		}
		for _, exclusion := range slices.Concat(artifact.Exclusions, providedBySpark) {
			group, name, _ := strings.Cut(strings.TrimSpace(exclusion), ":")
			fmt.Fprintf(&dependencies, `<exclude org=%q module=%q matcher="regexp" name=".*" type=".*" ext=".*"/>`, asPattern(group), asPattern(name))
		}
		dependencies.WriteString("</dependency>")
		if artifact.Repo != "" && !slices.Contains(repositories, artifact.Repo) {
			repositories = append(repositories, artifact.Repo)
		}
	}
	for i, root := range append(repositories, n.Runtime.Maven) {
		fmt.Fprintf(&resolvers, `<ibiblio name="repository-%d" m2compatible="true" root="`, i+1)
		_ = xml.EscapeText(&resolvers, []byte(root)) // a builder takes all
		resolvers.WriteString(`"/>`)
	}
	module, settings := n.path(confDir, "ivy.xml"), n.path(confDir, "ivysettings.xml")
	err := errors.Join(
		os.WriteFile(module, fmt.Appendf(nil, `<ivy-module version="2.0" xmlns:m="http://ant.apache.org/ivy/maven">
			<info organisation="stoker" module="libraries"/><dependencies>%s</dependencies></ivy-module>`, &dependencies), 0o600),
		os.WriteFile(settings, fmt.Appendf(nil, `<ivysettings><settings defaultResolver="all"/>
			<resolvers><chain name="all" returnFirst="true">%s</chain></resolvers></ivysettings>`, &resolvers), 0o600))
	return n.resolver(filepath.Join(n.Runtime.JavaHome, "bin", "java"), "-XX:TieredStopAtLevel=1", "-cp", n.classPath(workerJVM), "org.apache.ivy.Main",
		"-warn", "-settings", settings, "-ivy", module, "-cache", n.path(scratchDir), "-types", "jar", "bundle", "-sync",
		"-retrieve", filepath.Join(n.JarsDir(), "[organisation]_[artifact]-[revision](-[classifier]).[ext]")), err
}

var asPattern = strings.NewReplacer(".", "[.]", "*", ".*").Replace
