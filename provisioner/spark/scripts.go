package spark

import (
	"fmt"
	"maps"
	"path"
	"regexp"
	"strings"
)

var unfitForName = regexp.MustCompile(`[^\w-]+`)

// steersPrograms matches the variables by which a cluster's author could read or skip an admin's script.
var steersPrograms = regexp.MustCompile(`^(BASH.*|ENV|SHELLOPTS|IFS|PS4|PATH|HOME|LD_.*|GCONV_PATH|PYTHON.*|PERL.*|.*JAVA.*OPTIONS)$`)

// ScriptFile returns where an init script is put to be run.
func (n Node) ScriptFile() string { return n.path(confDir, "init-script") }

// ScriptCommand runs one of the node's init scripts, by the interpreter that its first line names, or else by bash.
func (n Node) ScriptCommand(i int, firstLine string) Command {
	args := []string{"/bin/bash"}
	if named, ok := strings.CutPrefix(firstLine, "#!"); ok && strings.TrimSpace(named) != "" {
		args = strings.Fields(named)
	}
	if n.Scripts[i].Global {
		n.Blueprint.SparkConf, n.Blueprint.Env = nil, maps.Clone(n.Blueprint.Env)
		maps.DeleteFunc(n.Blueprint.Env, func(name, _ string) bool { return steersPrograms.MatchString(name) })
	}
	env := append(n.environment(), "DB_DRIVER_IP="+n.DriverAddress, "DB_CONTAINER_IP="+n.Address, "DB_PYTHON_VERSION="+n.Runtime.PythonVersion)
	for name, value := range n.ScriptVariables {
		env = append(env, name+"="+value)
	}
	log := n.Log(fmt.Sprintf("init-%d-%.40s", i+1, unfitForName.ReplaceAllString(path.Base(n.Scripts[i].Name), "_")))
	return Command{Args: append(args, n.ScriptFile()), Env: env, Dir: n.Dir, Stdout: log, Stderr: log}
}
