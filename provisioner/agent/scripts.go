package agent

import (
	"bytes"
	"context"
	"errors"
	"os"

	"stoker/internal/compute"
	"stoker/provisioner/node"
	"stoker/provisioner/spark"
)

// runScripts runs the node's init scripts in order, up to the first that fails.
func (s *Supervisor) runScripts(ctx context.Context) *compute.Termination {
	n, ok := s.await(ctx, func(n spark.Node) bool { return len(n.Scripts) == 0 || n.DriverAddress != "" })
	if !ok {
		return nil
	}
	for i, script := range n.Scripts {
		log, err := s.runScript(ctx, n, i)
		if err != nil {
			code, kind := compute.InitScriptFailure, "init script"
			if script.Global {
				code, kind = compute.GlobalScriptFailure, "global init script"
			}
			return compute.Because(code, "The %s %s failed on %s: %v.", kind, script.Name, n.Name, err).
				With(node.LastLines(newRedactor(n).text(node.ReadEnd(log))))
		}
		s.update(func(r *node.Report) { r.ScriptsRun++ })
	}
	return nil
}

func (s *Supervisor) runScript(ctx context.Context, n spark.Node, i int) (log string, err error) {
	defer os.Remove(n.ScriptFile()) // an admin's may hold what users' code should not read
	source := n.Scripts[i].NodePath()
	if digest := n.Scripts[i].Digest; digest != "" {
		source, err = n.ScriptFile(), s.server.download(ctx, digest, n.ScriptFile())
	}
	if err != nil {
		return "", err
	}
	text, err := os.ReadFile(source)
	if err != nil {
		return "", err
	}
	text = compute.ScriptText(text)
	if err := os.WriteFile(n.ScriptFile(), text, 0o600); err != nil {
		return "", err
	}
	firstLine, _, _ := bytes.Cut(text, []byte("\n"))
	command := n.ScriptCommand(i, string(firstLine))
	ctx, cancel := context.WithTimeoutCause(ctx, n.ScriptLimit, errors.New("it did not end within "+compute.Period(n.ScriptLimit)))
	defer cancel()
	return command.Stdout, s.runToEnd(ctx, command)
}
