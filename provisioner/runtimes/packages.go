package runtimes

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const uvRequirement = "uv==0.14.0"

// installPackages makes the runtime's virtual environment.
func (l layout) installPackages(ctx context.Context, progress func(string)) error {
	scratch := filepath.Join(l.packagesDir, ".scratch") // on the same disk, so that uv can link, not copy
	requirements := filepath.Join(l.packagesDir, "requirements.txt")
	if err := errors.Join(os.Mkdir(scratch, 0o700), os.WriteFile(requirements, []byte(l.requirements), 0o600)); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	pipSettings, _ := exec.CommandContext(ctx, l.python.Executable, "-m", "pip", "config", "list").Output()
	env := append(uvSettings(string(pipSettings)), os.Environ()...) // what the user set for uv itself comes later, and wins
	env = append(env, "UV_CACHE_DIR="+filepath.Join(scratch, "cache"), "TMPDIR="+scratch, "UV_PYTHON_DOWNLOADS=never", "NO_COLOR=1")
	run := func(step string, command ...string) error {
		progress(step)
		return runStep(ctx, command, env, scratch, func(line string) { progress(step + ": " + line) })
	}

	uv, err := exec.LookPath("uv")
	if err != nil {
		uv = filepath.Join(scratch, "tools", "bin", "uv")
		if err := run("fetching uv", l.python.Executable, "-m", "pip", "install", "--quiet", "--quiet", "--target", filepath.Join(scratch, "tools"), uvRequirement); err != nil {
			return fmt.Errorf("%w\nStoker needs pip or uv, and a package index that they can reach", err)
		}
	}
	if err := run("making a Python environment", uv, "venv", "--quiet", "--allow-existing", "--python", l.python.Executable, l.packagesDir); err != nil {
		return err
	}
	// Nodes cannot write bytecode to the runtime, so without it every Python worker would compile anew.
	return run("installing Apache Spark "+l.SparkVersion+" (about 550 MB)",
		uv, "pip", "install", "--python", l.installation().Python, "--require-hashes", "--compile-bytecode", "--requirements", requirements)
}

// uvSettings translates the output of "pip config list" for uv, which does not read pip's settings.
// That output has the files' and the environment's.
func uvSettings(pipSettings string) (env []string) {
	variables := map[string]string{
		"index-url": "UV_INDEX_URL", "extra-index-url": "UV_EXTRA_INDEX_URL", "find-links": "UV_FIND_LINKS",
		"trusted-host": "UV_INSECURE_HOST", "cert": "SSL_CERT_FILE", "client-cert": "SSL_CLIENT_CERT", "proxy": "ALL_PROXY",
	}
	for _, section := range []string{"global.", "install.", ":env:."} { // each outranks those before it
		for line := range strings.Lines(pipSettings) {
			name, quoted, _ := strings.Cut(strings.TrimSpace(line), "=")
			name, inSection := strings.CutPrefix(name, section)
			if !inSection || variables[name] == "" {
				continue
			}
			value := strings.TrimSpace(strings.ReplaceAll(strings.Trim(quoted, `'"`), `\n`, " "))
			if name == "find-links" {
				value = strings.Join(slices.DeleteFunc(strings.Fields(value), isMissingFolder), ",")
			}
			if value != "" {
				env = append(env, variables[name]+"="+value)
			}
		}
	}
	return env
}

// isMissingFolder reports whether a link is one that pip passes over and uv would fail on.
func isMissingFolder(link string) bool {
	_, err := os.Stat(link)
	return err != nil && !strings.Contains(link, "://")
}

// runStep runs a command and tells of what it downloads and builds. A failure carries its last words.
func runStep(ctx context.Context, command, env []string, dir string, tell func(line string)) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Dir, cmd.SysProcAttr = env, dir, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	output, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var last []string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		last = append(last[max(0, len(last)-9):], line)
		if verb, _, _ := strings.Cut(line, " "); verb == "Downloading" || verb == "Building" || verb == "Installed" {
			tell(strings.ToLower(line[:1]) + line[1:])
		}
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("%s %s: %w\n%s", filepath.Base(command[0]), strings.Join(command[1:3], " "), err, strings.Join(last, "\n"))
	}
	return nil
}
