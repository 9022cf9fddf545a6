package runtimes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
)

// java is an installed JDK or JRE.
type java struct {
	home     string
	identity string // changes with any update, since a class archive suits one build only
}

var supportedJava = regexp.MustCompile(`(?m)^JAVA_VERSION="(17|21)\b`)

// findJava returns the configured Java, or else the first that Spark 4 supports.
func findJava(configured string) (java, error) {
	if configured != "" {
		if found, ok := inspectJava(configured); ok {
			return found, nil
		}
		return java{}, fmt.Errorf("java_home %s is not the home of Java 17 or 21", configured)
	}
	candidates := []string{os.Getenv("JAVA_HOME")}
	if launcher, err := exec.LookPath("java"); err == nil {
		launcher, _ = filepath.EvalSymlinks(launcher)
		candidates = append(candidates, filepath.Dir(filepath.Dir(launcher)))
	}
	for _, pattern := range []string{"/usr/lib/jvm/*", "/Library/Java/JavaVirtualMachines/*/Contents/Home", "/opt/homebrew/opt/openjdk*/libexec/*/Contents/Home", "/usr/local/opt/openjdk*/libexec/*/Contents/Home"} {
		matches, _ := filepath.Glob(pattern)
		candidates = append(candidates, matches...)
	}
	for _, home := range candidates {
		if found, ok := inspectJava(home); ok {
			return found, nil
		}
	}
	return java{}, fmt.Errorf("found no Java 17 or 21, which Spark needs; install it with: %s", installCommand("openjdk-17-jre-headless", "openjdk@17"))
}

func inspectJava(home string) (java, bool) {
	home, linkErr := filepath.EvalSymlinks(home)
	release, releaseErr := os.ReadFile(filepath.Join(home, "release"))
	modules, modulesErr := os.Stat(filepath.Join(home, "lib", "modules"))
	if errors.Join(linkErr, releaseErr, modulesErr) != nil || !filepath.IsAbs(home) || !supportedJava.Match(release) {
		return java{}, false
	}
	return java{home: home, identity: fmt.Sprint(home, string(release), modules.Size(), modules.ModTime().Unix())}, true
}

// python is an interpreter, as it describes itself from outside any virtual environment.
type python struct {
	Executable string
	Prefix     string
	Version    string // major.minor
	Supported  bool
}

const describePython = `import json, os, sys
print(json.dumps({
    "Executable": os.path.realpath(getattr(sys, "_base_executable", sys.executable)),
    "Prefix": os.path.realpath(sys.base_prefix),
    "Version": "%d.%d" % sys.version_info[:2],
    "Supported": sys.version_info >= (3, 10),
}))`

func findPython(ctx context.Context, command string) (found python, err error) {
	remedy := installCommand("python3 python3-pip", "python")
	output, err := exec.CommandContext(ctx, command, "-I", "-c", describePython).Output()
	if err != nil {
		return found, fmt.Errorf("run %s: %w; install Python with: %s", command, err, remedy)
	}
	if err := json.Unmarshal(output, &found); err != nil {
		return found, fmt.Errorf("%s is not Python: %w", command, err)
	}
	if !found.Supported {
		return found, fmt.Errorf("%s is Python %s, but Spark needs 3.10 or later; install one with: %s", command, found.Version, remedy)
	}
	return found, nil
}

func installCommand(debianPackages, brewFormula string) string {
	if runtime.GOOS == "darwin" {
		return "brew install " + brewFormula
	}
	return "sudo apt-get install " + debianPackages
}

// DescribeJava says which Java runtimes are built on, or why there is none.
func (i *Installer) DescribeJava(context.Context) (string, error) {
	found, err := findJava(i.JavaHome)
	return found.home, err
}

// DescribePython does the same for Python.
func (i *Installer) DescribePython(ctx context.Context) (string, error) {
	found, err := i.python(ctx)
	return found.Version + ", " + found.Executable, err
}
